"""Parsing HTML, and reading its elements."""

from copy import deepcopy

import turbohtml
from turbohtml import Document, Element, Node

INVISIBLE = "script, style, noscript"


def parse_html(html: str) -> Document:
    """A shadow root's content takes its template's place. Other templates are emptied, as a
    browser shows nothing of them. Like Chromium's, the parser nests at most 512 elements, and so
    its time is linear."""
    tree = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    for template in reversed(tree.select("template")):  # inner ones first
        if (template.attr("shadowrootmode") or "").lower() in ("open", "closed"):
            template.replace_with(*template.children)
        else:
            template.clear()
    return tree


def text_of(node: Node) -> str:
    """Its words, separated by single spaces. A tag ends a word."""
    return " ".join(" ".join(node.strings).split())


def without(element: Element, selector: str) -> Element:
    """A copy that lacks the matching elements."""
    return deepcopy(element).remove(selector)
