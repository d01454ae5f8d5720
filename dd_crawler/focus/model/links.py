"""Each link's anchor text, its place on the page, and its URL's words."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote_plus

import numpy as np
from turbohtml import Element, Node, Text

from dd_crawler.extract.nodes import text_of
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.content import is_in_frame
from dd_crawler.focus.model.words import Array, Words, nfc

_LONGEST_ANCHOR = 120
_FURTHEST_GAP = 50_000
_LONGEST_NAMES = 500_000  # characters
_URL_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")  # ids and dates are not words
_LETTER = re.compile(r"[^\W\d_]")
_ENDING = re.compile(r"(?:/index)?\.[a-z]{2,5}$")


@dataclass(slots=True)
class Link:
    url: str
    anchor: str
    offset: int  # of the anchor in the page's text
    place: str  # the elements around it
    hreflang: str = ""
    in_prose: bool = False  # it follows words of its own paragraph, as no entry of a list does
    in_frame: bool = False  # in a menu, a sidebar or a footer

    @property
    def name(self) -> str:
        return (self.anchor or url_words(self.url)[0]).lower()


def describe_links(page: Page, text: str, urls: Collection[str]) -> list[Link]:
    """The links to `urls`, in that order. `text` is the page's text in NFC."""
    links = {url: Link(url, "", 0, "") for url in urls}
    left, cursor = len(links), 0
    frames: dict[str, bool] = {}  # by place, so that a list is looked at once
    for url, node in page.links.items():
        if not left:
            break
        anchor = nfc(text_of(node)[:_LONGEST_ANCHOR])
        # Links come in the order of the text, so one pass finds them all.
        offset = text.find(anchor, cursor, cursor + _FURTHEST_GAP)
        if offset >= 0:
            cursor = offset + len(anchor)
        if link := links.get(url):
            left -= 1
            link.anchor = anchor or _label(node)
            link.offset = cursor if offset < 0 else offset
            link.place = _place(node)
            if link.place not in frames:
                frames[link.place] = is_in_frame(node)
            link.in_frame = frames[link.place]
            link.hreflang = node.attr("hreflang") or ""
            link.in_prose = _is_prose(node.previous_sibling)
    return list(links.values())


def names_of(links: list[Link]) -> tuple[Words, Array]:
    """Each link's name (anchor and end of URL) and folders as one text, and their bounds."""
    parts = [""]
    for link in links:
        last, folders = url_words(link.url)
        is_repeat = last.lower() in link.anchor.lower()
        parts += f"{link.anchor} " if is_repeat else f"{link.anchor} {last} ", f"{folders} "
    words = Words("".join(parts), _LONGEST_NAMES)
    return words, words.starts.searchsorted(np.cumsum([len(part) for part in parts]))


def menu_text(root: Node) -> str:
    """The text of the links that are part of no sentence: menus, tags and lists of other pages."""
    return " | ".join(
        " ".join(node.strings)
        for node in root.select(":not(h1) > a[href]")
        if not (_is_prose(node.previous_sibling) or _is_prose(node.next_sibling))
    )


def _is_prose(node: Node | None) -> bool:
    return isinstance(node, Text) and bool(_LETTER.search(node.data))


def _label(node: Element) -> str:
    image = node.select_one("img[alt]")
    label = node.attr("aria-label") or node.attr("title") or node.attr("alt")
    return nfc((label or (image and image.attr("alt")) or "")[:_LONGEST_ANCHOR])


def _place(node: Node | None) -> str:
    place = ""
    for _ in range(4):
        if not isinstance(node, Element):
            break
        place += f" {node.tag}.{(node.attr('class') or '')[:40]}"
        node = node.parent
    return place


@lru_cache(maxsize=8192)
def url_words(url: str) -> tuple[str, str]:
    """The words of a URL's last segment and query, and those of its folders."""
    path, _, query = url.split("/", 3)[3][:300].partition("?")
    folders, _, last = _ENDING.sub("", path).rstrip("/").rpartition("/")
    return _words(f"{last} {query}"), _words(folders)


def _words(part: str) -> str:
    return " ".join(_URL_WORD.findall(nfc(unquote_plus(part))))
