"""Each link's anchor text, its place on the page, and its URL's words."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.words import nfc

_LONGEST_ANCHOR = 120
_FURTHEST_GAP = 50_000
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

    @property
    def name(self) -> str:
        return (self.anchor or url_words(self.url)[0]).lower()


def describe_links(page: Page, text: str, urls: Collection[str]) -> list[Link]:
    """The links to `urls`, in that order. `text` is the page's text in NFC."""
    links = {url: Link(url, "", 0, "") for url in urls}
    left, cursor = len(links), 0
    for url, node in page.links.items():
        if not left:
            break
        anchor = nfc(" ".join(node.text(separator=" ").split())[:_LONGEST_ANCHOR])
        # Links come in the order of the text, so one pass finds them all.
        offset = text.find(anchor, cursor, cursor + _FURTHEST_GAP)
        if offset >= 0:
            cursor = offset + len(anchor)
        if link := links.get(url):
            left -= 1
            link.anchor = anchor or _label(node)
            link.offset = cursor if offset < 0 else offset
            link.place = _place(node)
            link.hreflang = node.attrs.get("hreflang") or ""
    return list(links.values())


def menu_text(root: Any) -> str:
    """The text of the links that are part of no sentence: menus, tags and lists of other pages."""
    return " | ".join(
        node.text(separator=" ")
        for node in root.css(":not(h1) > a[href]")
        if not (_is_prose(node.prev) or _is_prose(node.next))
    )


def _is_prose(node: Any) -> bool:
    return bool(node is not None and node.is_text_node and _LETTER.search(node.text_content))


def _label(node: Any) -> str:
    image = node.css_first("img[alt]")
    attributes = node.attributes
    label = attributes.get("aria-label") or attributes.get("title") or attributes.get("alt")
    return nfc((label or (image and image.attributes["alt"]) or "")[:_LONGEST_ANCHOR])


def _place(node: Any) -> str:
    place = ""
    for _ in range(4):
        if node is None or not node.is_element_node:
            break
        place += f" {node.tag}.{(node.attrs.get('class') or '')[:40]}"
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
