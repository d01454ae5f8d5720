"""Cutting a page into blocks of text, which are then each kept or dropped."""

from dataclasses import dataclass, field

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
    parent: int  # its index among the containers; the root is its own parent
    start: int
    end: int = 0


@dataclass(slots=True)
class Block:
    """A run of text with no container's edge in it, such as a paragraph or a menu's entry."""

    container: int
    markup: Element | None  # the innermost inline element around its first words
    nodes: list[Text] = field(default_factory=list)
    text: str = ""  # with its white space collapsed
    linked: int = 0  # characters that are inside links


def split_into_blocks(root: Element) -> tuple[list[Block], list[Container]]:
    """Both are in the page's order. Containers without text are left out."""
    blocks: list[Block] = []
    containers = [Container(root, 0, 0)]
    known = {root: (0, False)}  # each element's container, and whether it is in a link
    block, parts = Block(-1, None), list[list[str]]()
    for node in root.descendants:
        if type(node) is not Text:
            continue
        data = node.data
        if data.isspace() or not data:
            if parts:
                parts[-1].append(" ")
            continue
        parent: Element = node.parent  # type: ignore[assignment]
        container, is_linked = known.get(parent) or _place(parent, known, containers, len(blocks))
        if container != block.container:
            is_inline = parent != containers[container].element
            blocks.append(block := Block(container, parent if is_inline else None))
            parts.append([])
        block.nodes.append(node)
        parts[-1].append(data)
        if is_linked:
            block.linked += len(data.strip())
    for index, block in enumerate(blocks):
        block.text = " ".join("".join(parts[index]).split())
        containers[block.container].end = index + 1
    for child in reversed(containers):
        if child.end > (outer := containers[child.parent]).end:
            outer.end = child.end
    return blocks, containers


def _place(
    element: Element, known: dict[Element, tuple[int, bool]], containers: list[Container], at: int
) -> tuple[int, bool]:
    """Register an element, and those of its ancestors that have had no text before it."""
    unknown = []
    while (place := known.get(element)) is None:
        unknown.append(element)
        element = element.parent  # type: ignore[assignment]
    for element in reversed(unknown):
        tag = element.tag
        if tag in _CONTAINERS or ("-" in tag and len(element) > 1):
            containers.append(Container(element, place[0], at))
            place = len(containers) - 1, place[1]
        elif tag == "a" and "href" in element.attrs:
            place = place[0], True
        known[element] = place
    return place
