"""The hrefs of a page's links, as they are written.

A page may have thousands, so the loops over them run inside library calls.
"""

import re
from collections.abc import Iterator
from itertools import compress, repeat
from typing import Any
from urllib.parse import unquote

from turbohtml import Document, Element

from dd_crawler.extract.navigation import click_targets, is_like_a_url, jumps_to_value

# The parser has an index of tags, while a selector that names none walks the whole tree.
_LINKING = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_APART = "\0"  # the parser leaves none in an attribute
# A fragment that is no route. After a space it stays, or the space would be trimmed off.
_PLACE = re.compile(r"#(?<![\x01- ]#)(?![/!])[^\0]*")
_JAVASCRIPT = re.compile(r":(?<=[tT]:)(?<=(?i:javascript):)")


def hrefs_of(tree: Document) -> tuple[list[str], list[Element]]:
    """Each link's href and its element: ordinary ones first, in the page's order.

    Links to places in one page get the same href. A route stays.
    """
    hrefs, nodes = _attributes(tree)
    scripted = list(_control_targets(tree))
    joined = _APART.join(hrefs)
    if _JAVASCRIPT.search(joined):
        pairs = zip(hrefs, nodes, strict=True)
        scripted[:0] = [(each, node) for href, node in pairs for each in _targets(href) or [href]]
        hrefs, nodes = [], []
    if scripted:
        hrefs += [href.replace(_APART, "%00") for href, _ in scripted]
        nodes += [node for _, node in scripted]
        joined = _APART.join(hrefs)
    return _PLACE.sub("", joined).split(_APART) if hrefs else [], nodes


def _attributes(tree: Document) -> tuple[list[str], list[Element]]:
    hrefs: list[Any] = []
    nodes: list[Element] = []
    for tag, name in _LINKING.items():
        if found := tree.select(tag):
            hrefs += map(Element.attr, found, repeat(name))
            nodes += found
    if None in hrefs:  # an anchor that only names a place, or a link in SVG
        pairs = zip(hrefs, nodes, strict=True)
        hrefs = [node.attr("xlink:href") if href is None else href for href, node in pairs]
        kept = [href is not None for href in hrefs]
        return list(compress(hrefs, kept)), list(compress(nodes, kept))
    return hrefs, nodes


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
