"""One parse of a page, from which every other part reads."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import TypeVar, cast
from urllib.parse import quote

from propcache.api import cached_property
from turbohtml import Element

from dd_crawler.extract.hrefs import hrefs_of
from dd_crawler.extract.markup import xhtml_as_html
from dd_crawler.extract.navigation import script_redirect
from dd_crawler.extract.nodes import INVISIBLE, parse_html, without
from dd_crawler.extract.refresh import parse_refresh
from dd_crawler.extract.routes import RouteFilter
from dd_crawler.urls import resolve, without_route

Key = TypeVar("Key")
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")
_NEIGHBOURS = "link:is([rel~=next i], [rel~=prev i], [rel~=previous i])"
_MAX_CACHED_LENGTH = 300  # bounds the cache in bytes as well as in entries


class Page:
    """A parsed HTML page. Each property is worked out when first read."""

    def __init__(
        self,
        url: str,
        html: str,
        encoding: str = "utf-8",
        *,
        is_xml: bool = False,
        refresh_header: str = "",
    ) -> None:
        self.url = url
        self.html = html
        self.encoding = encoding
        self.dropped: defaultdict[str, int] = defaultdict(int)  # hrefs not in `links`, by reason
        self.logouts: set[str] = set()  # links that would end the session it was fetched in
        self.meta: dict[str, str] = {}  # content by lower-case name; repeats joined by commas
        self._refresh_values = [refresh_header] if refresh_header else []
        self.tree = parse_html(xhtml_as_html(html) if is_xml else html)
        self.scripts = self.tree.select("script")
        self.has_scripts = bool(self.scripts)
        self._read_meta()
        self.base = self._read_base()
        location = without_route(self.base).partition("?")[0]
        self._folder = location[: location.rindex("/") + 1]
        self._longest_cached = _MAX_CACHED_LENGTH - len(self._folder)

    @property
    def body(self) -> Element | None:
        """None in a page of frames."""
        return self.tree.select_one("body")

    def _read_base(self) -> str:
        node = self.tree.select_one("base[href]")
        return (node and resolve(node.attr("href") or "", self.url)) or self.url

    def _read_meta(self) -> None:
        for node in self.tree.select("meta[name]"):
            content = node.attr("content") or ""
            if name := (node.attr("name") or "").lower():
                self.meta[name] = f"{self.meta[name]},{content}" if name in self.meta else content
        for node in self.tree.select("meta[http-equiv=refresh i]"):
            if _is_active(node):
                self._refresh_values.append(node.attr("content") or "")

    @cached_property
    def refresh(self) -> tuple[float, str] | None:
        """After how many seconds a browser leaves the page unasked, and for which URL.

        The cause is a `Refresh` header, a meta refresh or a script. The URL may be the page's own.
        """
        if not (self._refresh_values or self._script_redirect):
            return None
        # The soonest wins. Among equals a script comes first, and then the last one given.
        planned = []
        # A script that also sets a cookie has to be run, in a browser.
        if self._script_redirect and not any(".cookie" in script for script in self._inline_code):
            planned.append(self._script_redirect)
        for seconds, href in filter(None, map(parse_refresh, reversed(self._refresh_values))):
            if target := self.resolve(href) if href.strip() else self.url:
                planned.append((seconds, target))
        return min(planned, key=lambda refresh: refresh[0], default=None)

    @cached_property
    def _inline_code(self) -> list[str]:
        """The code in the page itself that runs as it loads."""
        scripts = [node.text for node in self.scripts if _is_run(node)]
        if body := self.tree.select_one("body[onload]"):
            scripts.append((body.attr("onload") or "").removeprefix("javascript:"))
        return scripts

    @cached_property
    def _script_redirect(self) -> tuple[float, str] | None:
        found = script_redirect(self._inline_code) if self._inline_code else None
        target = found and self.resolve(found[1])
        is_elsewhere = target and without_route(target) != without_route(self.url)
        return (found[0], target) if found and target and is_elsewhere else None

    def resolve(self, href: str) -> str | None:
        """The URL that an href on this page leads to, as a browser would have it."""
        if len(href) < self._longest_cached and (
            url := _resolve_in_folder(href, self._folder, self.encoding)
        ):
            return url
        if href in ("", "#"):
            return without_route(self.base)
        return resolve(_with_encoded_query(href, self.encoding), self.base)

    def _resolve_all(self, hrefs: Collection[str]) -> list[str | None]:
        """As `resolve`, which is called only where the cache has no answer."""
        if max(map(len, hrefs), default=0) >= self._longest_cached:
            return list(map(self.resolve, hrefs))
        cached = map(_resolve_in_folder, hrefs, repeat(self._folder), repeat(self.encoding))
        return [url or self.resolve(href) for href, url in zip(hrefs, cached, strict=True)]

    def _hrefs(self) -> tuple[list[str], list[Element]]:
        hrefs, nodes = hrefs_of(self.tree)
        if "#" in "".join(hrefs):
            hrefs = list(map(self._without_false_route, hrefs, nodes))
        return hrefs, nodes

    def _without_false_route(self, href: str, node: Element) -> str:
        is_route = href.partition("#")[2].startswith(("/", "!"))
        return (is_route and self._routes.page_url(self.resolve(href), node)) or href

    @cached_property
    def _routes(self) -> RouteFilter:
        return RouteFilter(self.url, self.tree)

    def anchors(self) -> Iterator[tuple[str, Element]]:
        """Every link with its element, with repeats: ordinary ones first, in the page's order."""
        hrefs, nodes = self._hrefs()
        pairs = zip(self._resolve_all(hrefs), nodes, strict=True)
        return ((url, node) for url, node in pairs if url)

    @cached_property
    def links(self) -> dict[str, Element]:
        """Each distinct URL with the first element that links to it.

        A part that forbids a link deletes it here, and counts it in `dropped`.
        """
        distinct = _firsts(*self._hrefs())
        for node in self.tree.select(_NEIGHBOURS):
            distinct.setdefault(node.attr("href") or "", node)
        if self._script_redirect:
            distinct.setdefault(self._script_redirect[1], Element("a"))
        urls = self._resolve_all(distinct)
        links = _firsts(urls, distinct.values())
        if links.pop(None, None):
            self.dropped["not_http"] = urls.count(None)
        links.pop(self.url, None)
        return cast("dict[str, Element]", links)

    @cached_property
    def title(self) -> str:
        node = self.tree.select_one("title")
        return " ".join(node.text.split()) if node else ""

    @cached_property
    def text(self) -> str:
        """The title and the words that a reader sees, separated by single spaces."""
        root = self.tree.root
        if root and any(map(self.tree.select_one, INVISIBLE.split(","))):
            root = without(root, INVISIBLE)  # others still need the scripts, and noscript's links
        text = " ".join(root.strings).replace("\n", " ") if root else ""
        # Most pages have only these kinds of space, and cutting there is far less work.
        if text.isprintable():
            return " ".join(filter(None, map(str.strip, text.split("  "))))
        return " ".join(text.split())


@lru_cache(maxsize=32768)
def _resolve_in_folder(href: str, folder: str, encoding: str) -> str | None:
    """Pages in one folder share most of their hrefs. None if it depends on more of the base."""
    if href[:1] <= " " or href[0] in "?#" or (":" in href and "://" not in href):
        return None
    return resolve(_with_encoded_query(href, encoding), folder)


def _with_encoded_query(href: str, encoding: str) -> str:
    """Only the query is sent in the page's own encoding."""
    if href.isascii() or encoding == "utf-8":
        return href
    query = href.partition("#")[0].partition("?")[2].rstrip()
    encoded = quote(query, "%&=+/?:;,@", encoding, "xmlcharrefreplace")
    return href.replace(f"?{query}", f"?{encoded}", 1)


def _is_active(node: Element) -> bool:
    """A browser that runs scripts ignores what is in `noscript`."""
    return not (isinstance(node.parent, Element) and node.parent.tag == "noscript")


def _is_run(script: Element) -> bool:
    """Whether a browser runs the code that is written in this element."""
    kind = (script.attr("type") or "").strip().lower()
    is_inline = script.attr("src") is None and script.attr("nomodule") is None
    return is_inline and kind in _SCRIPT_TYPES and _is_active(script)


def _firsts(keys: Iterable[Key], nodes: Iterable[Element]) -> dict[Key, Element]:
    """Each distinct key with its first node, by a loop with no Python in it."""
    firsts: dict[Key, Element] = {}
    deque(map(firsts.setdefault, keys, nodes), maxlen=0)
    return firsts
