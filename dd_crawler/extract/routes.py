"""Telling the `#/` and `#!` links of a single-page application from look-alikes on other pages."""

import re
from functools import cached_property
from urllib.parse import unquote

from turbohtml import Document, Element

from dd_crawler.urls import resolve, route_of, without_route

# With one of these, a link opens a menu, tab or dialog, and its href is only a placeholder.
_WIDGET_ATTRIBUTES = frozenset(
    ("data-toggle", "data-bs-toggle", "data-dismiss", "data-bs-dismiss", "data-activates")
)
_HEADING = re.compile(r"\?id=([^&]*)$")  # as in `#/guide?id=install`


class RouteFilter:
    """Judges the links of one page."""

    def __init__(self, url: str, tree: Document) -> None:
        self._url = url
        self._tree = tree

    def page_url(self, url: str | None, node: Element) -> str | None:
        """The page that a link to `url` shows: this page's own URL if the link stays on it."""
        if not url or not (route := route_of(url)):
            return url
        if without_route(url) != without_route(self._url):
            return url
        if not self._scripts or not _WIDGET_ATTRIBUTES.isdisjoint(node.attrs):
            return self._url
        if unquote(route[1:]) in self._ids:  # the browser scrolls to that element
            return self._url
        if heading := _HEADING.search(route):
            page = resolve(url.removesuffix(heading[0]))
            is_here = page == self._url and unquote(heading[1]) in self._ids
            if self._is_docsify or (is_here and not heading[1].isdigit()):
                return page
        return url

    @cached_property
    def _scripts(self) -> list[str]:
        """Each script's address, or else its code."""
        return [node.attr("src") or node.text for node in self._tree.select("script")]

    @cached_property
    def _is_docsify(self) -> bool:
        """Its `?id=` always names a heading, where other applications name a record so."""
        return any("docsify" in script for script in self._scripts)

    @cached_property
    def _ids(self) -> set[str | None]:
        nodes = self._tree.select("[id], a[name]")
        return {node.attr(name) for node in nodes for name in ("id", "name")}
