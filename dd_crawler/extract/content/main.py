"""Pruning a page to its main content."""

import re
from collections.abc import Container as Lookup
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, islice

import turbohtml
from turbohtml import Element, PlainText, Text
from xxhash import xxh3_64_intdigest

from dd_crawler.extract.content.blocks import Block, Container, split_into_blocks
from dd_crawler.extract.content.classifier import log_odds, shipped_weights
from dd_crawler.extract.content.features import Features, features_of
from dd_crawler.extract.content.markdown import markdown_of
from dd_crawler.extract.content.repair import LAYOUT_TABLE, repair

_NEVER_CONTENT = """script, style, template, svg, iframe, object, canvas, video, audio,
    select, textarea, datalist, img, input, title, annotation, annotation-xml, rp"""
# They may show the visitor's own path, and so differ at each visit.
_BREADCRUMBS = """.breadcrumb, .breadcrumbs, #breadcrumb, #breadcrumbs,
    [aria-label=breadcrumb i], [aria-label=breadcrumbs i]"""
_PAGER_LINKS = "a[accesskey=n], a[accesskey=p], a[rel~=next], a[rel~=prev]"
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th", "caption")
_PERMALINK_MARKS = ("", "¶", "#", "§", "🔗")
_POWER = re.compile(r"\d[-−]?\d")
_LEAST_LOG_ODDS = -0.4  # lost text is worse than a stray line
_LONGEST_LABEL = 60  # characters
_LONGEST_NOTICE = 500  # a longer `noscript` is no "enable JavaScript", but the page itself
_TEXT = PlainText(bullet="", table_cell_separator="\t")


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
        pagers = (link.closest("table, ul, nav") for link in root.select(_PAGER_LINKS))
        for menu in (*root.select(_BREADCRUMBS), *filter(None, pagers)):
            if _is_only_a_menu(menu):
                menu.extract()
        heading = root.find("h1")
        self.heading = " ".join(heading.text.split()).rstrip("¶# ") if heading else ""
        self.blocks, self.containers = split_into_blocks(root)
        self.is_content: list[bool] = []  # for each block, once `classify` has said

    def features(self) -> Features:
        return features_of([(self.blocks, self.containers, self.title)])

    def hashes(self) -> list[int]:
        """One for each block, by which a site's template is recognised.

        The tag counts, as a page's heading often has the words of its entry in the site's menu.
        """
        tags = [container.tag for container in self.containers]
        named = (f"{tags[block.container]} {block.text}" for block in self.blocks)
        return [xxh3_64_intdigest(name.encode(errors="replace")) for name in named]

    def main_content(self, template: Lookup[int] = ()) -> "MainContent":
        """`template` has the hashes of the blocks that repeat across the page's site."""
        if not self.blocks:
            return MainContent(Element("body"))
        classify([self])
        kept = self.is_content.copy()
        if not any(kept):  # a short page, or one that is all links
            kept = [True] * len(kept)
        repair(self.blocks, self.containers, kept, self.title)
        if template:
            kept = _without_template(self.blocks, kept, [h in template for h in self.hashes()])
        root = self.containers[0].element
        if root.find("table"):
            for table in root.select(LAYOUT_TABLE):
                _flatten(table)
        _prune(self.blocks, self.containers, kept)
        return MainContent(root)


def classify(pages: Iterable[PageBlocks]) -> None:
    """The first step of `main_content`, which costs less for many small pages at once."""
    if pages := [page for page in pages if page.blocks and not page.is_content]:
        features = features_of([(page.blocks, page.containers, page.title) for page in pages])
        verdicts = iter((log_odds(features, shipped_weights()) > _LEAST_LOG_ODDS).tolist())
        for page in pages:
            page.is_content = list(islice(verdicts, len(page.blocks)))


class MainContent:
    def __init__(self, root: Element) -> None:
        self._root = root
        for button in list(root.iter_elements("button")):  # or its words join their neighbours
            button.insert_before(Text(" "))
            button.insert_after(Text(" "))
        for raised in list(root.iter_elements("sup")):  # or 10³ would read as 103
            before = raised.previous_sibling
            if before is not None and _POWER.match(before.text[-1:] + raised.text):
                raised.insert_before(Text("^"))
        for link in list(root.iter_elements("a")):
            mark = link.text.strip()
            if not mark or (mark in _PERMALINK_MARKS and "#" in (link.attr("href") or "")):
                link.unwrap() if not mark else link.extract()

    @cached_property
    def text(self) -> str:
        return self._root.to_text(_TEXT).strip()

    def markdown(self, base_url: str) -> str:
        return markdown_of(self._root, base_url)


def _is_only_a_menu(element: Element) -> bool:
    is_short = len(" ".join(element.text.split())) < _LONGEST_NOTICE
    return is_short and not element.select_one("h1") and not element.matches(LAYOUT_TABLE)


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
