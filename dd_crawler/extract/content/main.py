"""Pruning a page to its main content."""

from collections.abc import Container as Lookup
from functools import cached_property
from itertools import accumulate

import turbohtml
from turbohtml import Element, Markdown, PlainText
from xxhash import xxh3_64_intdigest

from dd_crawler.extract.content.blocks import Block, Container, split_into_blocks
from dd_crawler.extract.content.classifier import Weights, log_odds, shipped_weights
from dd_crawler.extract.content.features import Features, features_of

_NEVER_CONTENT = """script, style, template, svg, iframe, object, canvas, video, audio,
    select, textarea, datalist, img, input, title, annotation, annotation-xml, rp"""
_LAYOUT_TABLE = "table:has(table, h1, h2, h3, pre, form), table[role=presentation]"
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th", "caption")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_STRUCTURES = ("table", "pre", "ul", "ol", "dl")
_PERMALINK_MARKS = ("", "¶", "#", "§", "🔗")
_LEAST_LOG_ODDS = -0.4  # lost text is worse than a stray line
_LONGEST_LABEL = 60  # characters
_LONGEST_NOTICE = 500  # a longer `noscript` is no "enable JavaScript", but the page itself
_TEXT = PlainText(bullet="", table_cell_separator="\t")
_MARKDOWN = Markdown(tables=Markdown.Tables(cell_blocks="text"))


class PageBlocks:
    """A page cut into blocks. Read what you need of `document` first: `main_content` prunes it."""

    def __init__(self, document: turbohtml.Document) -> None:
        title = document.find("title")
        self.title = " ".join(title.text.split()) if title else ""
        root = document.find("body") or Element("body")
        root.remove(_NEVER_CONTENT)
        for fallback in list(root.iter_elements("noscript")):
            if len(" ".join(fallback.text.split())) < _LONGEST_NOTICE:
                fallback.extract()
        heading = root.find("h1")
        self.heading = " ".join(heading.text.split()).rstrip("¶# ") if heading else ""
        self.blocks, self._containers = split_into_blocks(root)

    def features(self) -> Features:
        return features_of(self.blocks, self._containers, self.title)

    def hashes(self) -> list[int]:
        """One for each block, by which a site's template is recognised."""
        return [xxh3_64_intdigest(block.text.encode(errors="replace")) for block in self.blocks]

    def main_content(
        self, template: Lookup[int] = (), weights: Weights | None = None
    ) -> "MainContent":
        """`template` has the hashes of the blocks that repeat across the page's site."""
        if not self.blocks:
            return MainContent(Element("body"))
        kept = (log_odds(self.features(), weights or shipped_weights()) > _LEAST_LOG_ODDS).tolist()
        if not any(kept):  # a short page, or one that is all links
            kept = [True] * len(kept)
        _keep_structure(self.blocks, self._containers, kept)
        if template:
            kept = _without_template(self.blocks, kept, [h in template for h in self.hashes()])
        root = self._containers[0].element
        if root.find("table"):
            for table in root.select(_LAYOUT_TABLE):
                _flatten(table)
        _prune(self.blocks, self._containers, kept)
        return MainContent(root)


class MainContent:
    def __init__(self, root: Element) -> None:
        self._root = root
        for link in list(root.iter_elements("a")):
            mark = link.text.strip()
            if not mark or (mark in _PERMALINK_MARKS and "#" in (link.attr("href") or "")):
                link.unwrap() if not mark else link.extract()

    @cached_property
    def text(self) -> str:
        return self._root.to_text(_TEXT).strip()

    def markdown(self, base_url: str) -> str:
        self._root.resolve_links(base_url)
        return self._root.to_markdown(_MARKDOWN)


def _keep_structure(blocks: list[Block], containers: list[Container], kept: list[bool]) -> None:
    """A heading, table, list or code that stands amid main content belongs to it, whole."""
    running = [0, *accumulate(kept)]
    for container in containers:
        start, end = container.start, container.end
        if running[end] - running[start] == end - start or running[-1] == running[end]:
            continue
        tag, outer = container.element.tag, containers[container.parent]
        if tag in _HEADINGS:
            belongs = kept[end] and end < outer.end and (tag == "h1" or running[start] > 0)
        elif tag in _STRUCTURES:
            is_amid = running[outer.start] < running[start] and running[end] < running[outer.end]
            belongs = is_amid and kept[start - 1] and kept[end] and _is_plain(blocks[start:end])
        else:
            continue
        if belongs:
            kept[start:end] = [True] * (end - start)


def _is_plain(blocks: list[Block]) -> bool:
    return 2 * sum(block.linked for block in blocks) < sum(len(block.text) for block in blocks)


def _without_template(blocks: list[Block], kept: list[bool], repeats: list[bool]) -> list[bool]:
    """Amid a page's own text, a short block that repeats is a label, such as "Parameters"."""
    own = [n for n, is_kept in enumerate(kept) if is_kept and not repeats[n]]
    if not own:
        return kept
    return [
        is_kept
        and (not repeats[n] or (own[0] < n < own[-1] and len(blocks[n].text) <= _LONGEST_LABEL))
        for n, is_kept in enumerate(kept)
    ]


def _prune(blocks: list[Block], containers: list[Container], kept: list[bool]) -> None:
    running = [0, *accumulate(kept)]
    has_content = [running[c.end] > running[c.start] for c in containers]
    for container, stays in zip(containers, has_content, strict=True):
        if not stays and has_content[container.parent]:
            if container.element.tag in ("td", "th"):  # its row's other cells keep their columns
                container.element.clear()
            else:
                container.element.extract()
    for block, is_kept in zip(blocks, kept, strict=True):
        if not is_kept and has_content[block.container]:
            for node in block.nodes:
                node.extract()


def _flatten(element: Element) -> None:
    """A table that only lays the page out would become one line of Markdown."""
    element.tag = "div"
    for child in element.children:
        if isinstance(child, Element) and child.tag in _TABLE_PARTS:
            _flatten(child)
