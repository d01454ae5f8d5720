"""Cutting a page into blocks of text, which are then each kept or dropped."""

from dataclasses import dataclass

from turbohtml import Element, Text

_CONTAINER_TAGS = """
    address article aside blockquote body button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup label legend li main
    menu nav ol p pre section summary table td th tr ul
"""
_CONTAINERS = frozenset(_CONTAINER_TAGS.split())


@dataclass(slots=True)
class Container:
    """An element that starts a new line. It holds the blocks from `start` up to `end`."""

    element: Element
    tag: str  # as it was parsed
    parent: int  # its index among the containers; the root is its own parent
    start: int
    end: int = 0


@dataclass(slots=True)
class Block:
    """A run of text with no container's edge in it, such as a paragraph or a menu's entry."""

    container: int
    markup: Element | None  # the innermost inline element around its first words
    nodes: list[Text]
    text: str = ""  # with its white space collapsed
    linked: int = 0  # characters that are inside links


def split_into_blocks(root: Element) -> tuple[list[Block], list[Container]]:
    """Both are in the page's order. Containers without text are left out."""
    blocks: list[Block] = []
    containers = [Container(root, root.tag, 0, 0)]
    block, parts, texts = Block(-1, None, []), list[str](), list[list[str]]()
    # The open element, its remaining children, its container, and whether it is in a link.
    element, children, container, is_linked = root, iter(root), 0, False
    outer = []  # the same of its ancestors
    while True:
        for node in children:
            if type(node) is Text:
                data = node.data
                if data.isspace() or not data:
                    parts.append(" ")
                    continue
                if container != block.container:
                    is_inline = element is not containers[container].element
                    blocks.append(block := Block(container, element if is_inline else None, []))
                    texts.append(parts := [])
                block.nodes.append(node)
                parts.append(data)
                if is_linked:
                    block.linked += len(data.strip())
            elif type(node) is Element:
                outer.append((element, children, container, is_linked))
                element, children, tag = node, iter(node), node.tag
                if tag in _CONTAINERS or ("-" in tag and len(node) > 1):
                    containers.append(Container(node, tag, container, len(blocks)))
                    container = len(containers) - 1
                elif tag == "a" and "href" in node.attrs:
                    is_linked = True
                break
        else:
            if element is (ended := containers[container]).element:
                ended.end = len(blocks)
                if not outer:
                    break
                if ended.end == ended.start:
                    containers.pop()
            element, children, container, is_linked = outer.pop()
    for block, parts in zip(blocks, texts, strict=True):
        block.text = " ".join("".join(parts).split())
    return blocks, containers
