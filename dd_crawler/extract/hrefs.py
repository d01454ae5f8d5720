"""The hrefs of a page's links, as they are written.

A page may have thousands, so the loops over them run inside library calls.
"""

import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any
from urllib.parse import unquote

from turbohtml import Document, Element

from dd_crawler.extract.navigation import click_targets, is_like_a_url, jumps_to_value

# The parser has an index of tags, while a selector that names none walks the whole tree.
_LINKING = {
    r"a:is([href], [xlink\:href])": "href",
    "area[href]": "href",
    "frame[src]": "src",
    "iframe[src]": "src",
}
_APART = "\0"  # the parser leaves none in an attribute
# A fragment that is no route. After a space it stays, or the space would be trimmed off.
_PLACE = re.compile(r"#(?<![\x01- ]#)(?![/!])[^\0]*")
_JAVASCRIPT = re.compile(r":(?<=[tT]:)(?<=(?i:javascript):)")


def hrefs_of(tree: Document) -> tuple[list[str], list[Element]]:
    """Each link's href and its element: ordinary ones first, in the page's order.

    Links to places in one page get the same href. A route stays.
    """
    hrefs, nodes = _attributes(tree)
    if _JAVASCRIPT.search(_APART.join(hrefs)):
        targets = [_targets(href) or [href] for href in hrefs]
        nodes = [node for node, its in zip(nodes, targets, strict=True) for _ in its]
        hrefs = list(map(_escaped, chain.from_iterable(targets)))
    for href, node in _control_targets(tree):
        hrefs.append(_escaped(href))
        nodes.append(node)
    return _PLACE.sub("", _APART.join(hrefs)).split(_APART) if nodes else [], nodes


def _attributes(tree: Document) -> tuple[list[str], list[Element]]:
    hrefs: list[Any] = []
    nodes: list[Element] = []
    for selector, name in _LINKING.items():
        if found := tree.select(selector):
            hrefs += map(Element.attr, found, repeat(name))
            nodes += found
    if None in hrefs:  # a link in SVG
        pairs = zip(hrefs, nodes, strict=True)
        hrefs = [node.attr("xlink:href") if href is None else href for href, node in pairs]
    return hrefs, nodes


def _escaped(href: str) -> str:
    return href.replace(_APART, "%00")  # a script's string can hold one


def _targets(href: str) -> list[str]:
    """Where a `javascript:` URL leads."""
    scheme, _, code = href.partition(":")
    return list(click_targets(unquote(code))) if scheme.strip().lower() == "javascript" else []


def _control_targets(tree: Document) -> Iterator[tuple[str, Element]]:
    """Where elements lead by their `onclick`, or as menus that jump to the chosen option."""
    for node in tree.select("[onclick]"):
        yield from ((href, node) for href in click_targets(node.attr("onclick") or ""))
    for menu in tree.select("select[onchange]"):
        if jumps_to_value(menu.attr("onchange") or ""):
            values = (option.attr("value") or "" for option in menu.select("option"))
            yield from ((href, menu) for href in values if is_like_a_url(href))
