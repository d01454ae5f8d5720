"""A page without its menus, sidebars and footers, by what its markup says of them.

`export` has a learned extractor that needs no such markup, but it costs more than all the rest of
a page's work. The relevance model learns to ignore what this leaves in.
"""

from turbohtml import Element

from dd_crawler.extract.nodes import INVISIBLE, text_of, without
from dd_crawler.extract.page import Page

_MAIN = "main, [role=main]"
_ROLES = ("navigation", "banner", "contentinfo", "complementary", "search")
_NAMES = ("sidebar", "footer", "menu", "nav", "navbar", "navigation", "breadcrumb", "breadcrumbs")
_AROUND = ", ".join(
    ["nav, aside, footer, body > header", *(f"[role={role}]" for role in _ROLES)]
    + [f"{mark}{name}" for name in _NAMES for mark in "#."]
)
_LANDMARKS = f"{_MAIN}, {_AROUND}"
_SHORTEST = 40  # characters; with less, the markup was misleading


def is_in_frame(node: Element) -> bool:
    """Whether it is in a menu, a sidebar or a footer."""
    around = node.closest(_AROUND)
    return around is not None and _is_frame(around)


def _is_frame(node: Element) -> bool:
    """A wrapper of the whole page may be named after its sidebar."""
    return node.tag not in ("html", "body") and not (node.tag == "div" and node.select_one("h1"))


def main_content(page: Page) -> tuple[Element, str] | None:
    """A copy of the main element and its text, or None if that is the whole page."""
    body = page.body
    if not body or not (landmarks := body.select(_LANDMARKS)):
        return None
    mains = [n for n in landmarks if n.tag == "main" or n.attr("role") == "main"]
    root = without(mains[0] if len(mains) == 1 else body, INVISIBLE)
    for node in reversed(root.select(_AROUND)):  # inner ones first
        if _is_frame(node):
            node.decompose()
    text = text_of(root)
    return (root, text) if len(text) >= _SHORTEST else None
