"""Mending the classifier's choices by the page's structure.

The classifier finds the content well, but it judges block by block and so leaves holes, most of
all in manuals: a table's cell, a list's term, an example between two paragraphs.
"""

from collections import Counter
from itertools import accumulate, compress, islice

from dd_crawler.extract.content.blocks import Block, Container

LAYOUT_TABLE = "table:has(table, h1, h2, h3, pre, form), table[role=presentation]"
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_STRUCTURES = frozenset(("table", "pre", "ul", "ol", "dl"))
_ASIDES = frozenset(("aside", "nav", "footer", "form", "button"))
_IN_ROOT = 0.95  # of the kept text
_LEAST_OF_MANUAL = 0.4  # of the root's text that is kept, or else the root is more than the content
_LEAST_CODE = 3  # elements by which a page is taken for a manual
_LEAST_OF_STRUCTURE = 0.25  # of its blocks, for all to be kept
_SHORTEST_LEAD = 150  # characters
_TITLE_REACH = 4  # blocks before the content


def repair(blocks: list[Block], containers: list[Container], kept: list[bool], title: str) -> None:
    """Changes `kept`, of which at least one is true."""
    sizes = [len(block.text) for block in blocks]
    kept_sizes = [0, *accumulate(map(int.__mul__, sizes, kept))]
    least = _IN_ROOT * kept_sizes[-1]
    root = next(c for c in reversed(containers) if kept_sizes[c.end] - kept_sizes[c.start] >= least)
    if not all(kept[root.start : root.end]):
        _keep_alike(blocks, containers, kept, root)
        # The classifier has seen little code, so code that it has dropped says nothing of the root.
        size = sum(
            sizes[n]
            for n in range(root.start, root.end)
            if kept[n] or containers[blocks[n].container].tag != "pre"
        )
        is_mostly_kept = kept_sizes[-1] >= _LEAST_OF_MANUAL * size
        if is_mostly_kept and root is not containers[0] and _is_manual(root):
            _keep_prose(blocks, containers, kept, root)
    _settle_structures(blocks, containers, kept, root)
    _keep_code(blocks, containers, kept)
    _keep_enclosed(blocks, containers, kept)
    _keep_title(blocks, containers, kept, title)


def _keep_alike(
    blocks: list[Block], containers: list[Container], kept: list[bool], root: Container
) -> None:
    """Within the content, a block is kept if most of the text that is marked up like it is."""
    markup = [(c.tag, c.element.attr("class")) for c in containers]
    kinds = [(markup[b.container], markup[containers[b.container].parent]) for b in blocks]
    votes: Counter[object] = Counter()
    for block, kind, is_kept in zip(blocks, kinds, kept, strict=True):
        votes[kind] += len(block.text) if is_kept else -len(block.text)
    for n in range(root.start, root.end):
        kept[n] = kept[n] or votes[kinds[n]] > 0


def _is_manual(root: Container) -> bool:
    code = root.element.iter_elements(("pre", "code"))
    return len(list(islice(code, _LEAST_CODE))) == _LEAST_CODE


def _keep_prose(
    blocks: list[Block], containers: list[Container], kept: list[bool], root: Container
) -> None:
    """A manual has no advertisements or teasers amid its text, so all but its menus is content."""
    aside: set[int] = set()
    for container in containers:
        if container.tag in _ASIDES and not any(kept[container.start : container.end]):
            aside.update(range(container.start, container.end))
    for n in range(root.start, root.end):
        if not kept[n] and n not in aside:
            is_paragraph = containers[blocks[n].container].tag == "p"
            kept[n] = is_paragraph or _is_plain(blocks[n : n + 1])


def _settle_structures(
    blocks: list[Block], containers: list[Container], kept: list[bool], root: Container
) -> None:
    """A table or list that is partly kept is kept whole, but a stray entry of a menu is dropped."""
    running, settled = [0, *accumulate(kept)], 0
    kept_size = sum(len(block.text) for block in compress(blocks, kept))
    for container in containers:
        start, end = container.start, container.end
        count = running[end] - running[start]
        if start < settled or count in (0, end - start):
            continue
        if container.tag not in _STRUCTURES or container.element.matches(LAYOUT_TABLE):
            continue
        is_outside = end <= root.start or root.end <= start
        if is_outside and count <= (end - start) / 2:
            kept[start:end], settled = [False] * (end - start), end
        elif count >= _LEAST_OF_STRUCTURE * (end - start):
            kept[start:end], settled = [True] * (end - start), end
        elif not _is_plain([blocks[n] for n in range(start, end) if kept[n]]):
            size = sum(len(block.text) for block in blocks[start:end])
            is_contents = 2 * size > kept_size  # the page has little else, as a list of files has
            kept[start:end], settled = [is_contents] * (end - start), end


def _keep_code(blocks: list[Block], containers: list[Container], kept: list[bool]) -> None:
    """Preformatted text that follows main content is its example or listing, however long."""
    for container in containers:
        start, end = container.start, container.end
        follows_content = start > 0 and kept[start - 1]
        if follows_content and container.tag == "pre" and _is_plain(blocks[start:end]):
            kept[start:end] = [True] * (end - start)


def _keep_enclosed(blocks: list[Block], containers: list[Container], kept: list[bool]) -> None:
    """A heading, table, list or code that stands amid main content belongs to it, whole."""
    running = [0, *accumulate(kept)]
    for container in containers:
        start, end = container.start, container.end
        if running[end] - running[start] == end - start or running[-1] == running[end]:
            continue
        tag, outer = container.tag, containers[container.parent]
        if tag in _HEADINGS:
            belongs = kept[end] and end < outer.end and (tag == "h1" or running[start] > 0)
        elif tag in _STRUCTURES:
            is_amid = running[outer.start] < running[start] and running[end] < running[outer.end]
            has_heading = containers[blocks[start - 1].container].tag in _HEADINGS
            is_between = start > 0 and kept[start - 1] and kept[end]
            belongs = (is_amid or has_heading) and is_between and _is_plain(blocks[start:end])
        else:
            continue
        if belongs:
            kept[start:end] = [True] * (end - start)


def _keep_title(
    blocks: list[Block], containers: list[Container], kept: list[bool], title: str
) -> None:
    """The heading before the content that is the page's title, or is near and is a part of it."""
    first = kept.index(True) if any(kept) else 0
    for n in range(first, -1, -1):
        is_heading = containers[blocks[n].container].tag in _HEADINGS[:3]
        text = blocks[n].text.rstrip("¶# ")
        is_title = text == title or (text in title and first - n <= _TITLE_REACH)
        if is_heading and is_title and _is_plain(blocks[n : n + 1]):
            kept[n] = True
            if _is_manual(containers[0]):  # an article may have a teaser there
                _keep_lead(blocks, containers, kept, n + 1)
            return


def _keep_lead(blocks: list[Block], containers: list[Container], kept: list[bool], n: int) -> None:
    """A paragraph just after the title, unless it is as short as a byline."""
    if n < len(blocks) and containers[blocks[n].container].tag == "p":
        kept[n] = kept[n] or (len(blocks[n].text) >= _SHORTEST_LEAD and _is_plain([blocks[n]]))


def _is_plain(blocks: list[Block]) -> bool:
    """Less than half of the text is in links."""
    return 2 * sum(block.linked for block in blocks) < sum(len(block.text) for block in blocks)
