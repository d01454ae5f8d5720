"""Links whose markup shows that they act: they use a method such as POST, or ask to confirm."""

import re

from turbohtml import Element

_METHOD_ATTRIBUTES = (
    "data-method",
    "data-turbo-method",
    "data-ajax-method",
    "up-method",
    "formmethod",
)
_ACTION_ATTRIBUTES = frozenset(
    f"{library}-{method}"
    for library in ("hx", "data-hx")
    for method in ("post", "put", "patch", "delete", "confirm")
) | {"data-confirm", "data-turbo-confirm", "up-confirm", "ic-post-to"}
_CHECKED_ATTRIBUTES = _ACTION_ATTRIBUTES | {*_METHOD_ATTRIBUTES, "onclick"}
_CONFIRMS_OR_SUBMITS = re.compile(r"confirm\w*\s*\(|\.submit\(", re.IGNORECASE)


def is_action_element(node: Element) -> bool:
    attributes = node.attrs
    href = node.attr("href") or ""
    if _CHECKED_ATTRIBUTES.isdisjoint(attributes) and "(" not in href:
        return False
    code = node.attr("onclick") or ""
    if href.lstrip().lower().startswith("javascript:"):
        code += href
    return (
        not _ACTION_ATTRIBUTES.isdisjoint(attributes)
        or any((node.attr(name) or "get").strip().lower() != "get" for name in _METHOD_ATTRIBUTES)
        or bool(_CONFIRMS_OR_SUBMITS.search(code))
    )
