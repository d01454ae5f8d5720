"""One parse of a page, from which every other part reads."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dd_crawler.extract.routes import RouteFilter
from dd_crawler.urls import resolve, without_route

_LINKING = "a[href], area[href], frame[src], iframe[src]"
_INVISIBLE = ["script", "style", "template", "noscript"]
_REFRESH = re.compile(r"""\s*([\d.]+)\s*[;,\s]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE)
_LONGEST_CACHED = 300  # bounds the cache in bytes as well as in entries
# Pages in one folder share most of their hrefs.
_resolve_cached = lru_cache(maxsize=32768)(resolve)


class Page:
    """A parsed HTML page. Each property is worked out when first read."""

    def __init__(self, url: str, html: str, encoding: str = "utf-8") -> None:
        self.url = url
        self.html = html
        self.encoding = encoding
        self.tree = LexborHTMLParser(html)
        self.dropped: Counter[str] = Counter()  # hrefs that `links` left out, by reason
        self.logouts: set[str] = set()  # links that would end the session it was fetched in
        self.base = url
        self.refresh: tuple[float, str] | None = None  # seconds and target of a meta refresh
        self.meta: dict[str, str] = {}  # content by lower-case name; repeats joined by commas
        self._read_head()
        location = without_route(self.base).partition("?")[0]
        self._folder = location[: location.rindex("/") + 1]

    def _read_head(self) -> None:
        refresh = None
        for base in self.tree.tags("base"):
            if (href := base.attributes.get("href")) is not None:
                self.base = resolve(href, self.url) or self.url
                break
        for node in self.tree.tags("meta"):
            attributes = node.attributes
            content = attributes.get("content") or ""
            if name := (attributes.get("name") or "").lower():
                self.meta[name] = f"{self.meta[name]},{content}" if name in self.meta else content
            elif (attributes.get("http-equiv") or "").lower() == "refresh" and not (
                node.parent and node.parent.tag == "noscript"
            ):
                refresh = refresh or _REFRESH.match(content)
        if refresh and (target := resolve(refresh[2], self.base)):
            self.refresh = float(refresh[1].partition(".")[0][:9] or 0), target

    def resolve(self, href: str) -> str | None:
        """The URL that an href on this page leads to, as a browser would have it."""
        if not href.isascii() and self.encoding != "utf-8":
            # Only the query is sent in the page's own encoding.
            query = href.partition("#")[0].partition("?")[2]
            encoded = quote(query.rstrip(), "%&=+/?:;,@", self.encoding, "xmlcharrefreplace")
            href = href.replace(f"?{query.rstrip()}", f"?{encoded}", 1)
        # These depend on more of the base than its folder.
        if href[:1] <= " " or href[0] in "?#" or (":" in href and "://" not in href):
            return resolve(href, self.base)
        if len(href) + len(self._folder) > _LONGEST_CACHED:
            return resolve(href, self.base)
        return _resolve_cached(href, self._folder)

    def _hrefs(self) -> Iterator[tuple[str, LexborNode]]:
        for node in self.tree.css(_LINKING):
            attributes = node.attrs
            href = attributes.get("href") or attributes.get("src") or ""
            if "#" in href:
                address, _, fragment = href.partition("#")
                if fragment.startswith(("/", "!")):
                    href = self._routes.page_url(self.resolve(href), node) or href
                else:
                    # Without the `#`, a space before it would be trimmed off.
                    href = address if address[-1:] > " " else f"{address}#"
            yield href, node

    @cached_property
    def _routes(self) -> RouteFilter:
        return RouteFilter(self.url, self.tree)

    def anchors(self) -> Iterator[tuple[str, LexborNode]]:
        """Every link with its element, in the page's order and with repeats."""
        for href, node in self._hrefs():
            if url := self.resolve(href):
                yield url, node

    @cached_property
    def links(self) -> dict[str, LexborNode]:
        """Each distinct URL with the first element that links to it.

        A part that forbids a link deletes it here, and counts it in `dropped`.
        """
        distinct: dict[str, LexborNode] = {}
        for href, node in self._hrefs():
            if href not in distinct:
                distinct[href] = node
        links: dict[str, LexborNode] = {}
        for href, node in distinct.items():
            if url := self.resolve(href):
                links.setdefault(url, node)
            else:
                self.dropped["not_http"] += 1
        links.pop(self.url, None)
        return links

    @cached_property
    def title(self) -> str:
        node = self.tree.css_first("title")
        return " ".join(node.text().split()) if node else ""

    @cached_property
    def text(self) -> str:
        """The title and the words that a reader sees, separated by single spaces."""
        root = self.tree.root
        if root and any(self.tree.tags(name) for name in _INVISIBLE):
            # Others still need the scripts, and the links in `noscript`. The whole tree cannot be
            # copied, as Lexbor fails on some doctypes.
            root = root.clone()
            root.strip_tags(_INVISIBLE)
        text = root.text(separator=" ").replace("\n", " ") if root else ""
        # Most pages have only these kinds of space, and cutting there is far less work.
        if text.isprintable():
            return " ".join(filter(None, map(str.strip, text.split("  "))))
        return " ".join(text.split())
