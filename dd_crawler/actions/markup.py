"""Links that a page marks for a script to send as a form would be, or to confirm first."""

from selectolax.lexbor import LexborNode

_METHODS = ("data-method", "data-turbo-method", "data-ajax-method", "up-method", "formmethod")
_SENDERS = frozenset(
    f"{library}-{method}"
    for library in ("hx", "data-hx")
    for method in ("post", "put", "patch", "delete", "confirm")
) | {"data-confirm", "data-turbo-confirm", "up-confirm", "ic-post-to"}
_TELLING = _SENDERS | {*_METHODS, "onclick"}


def is_action_element(node: LexborNode) -> bool:
    attributes = node.attributes
    if _TELLING.isdisjoint(attributes):
        return False
    return (
        not _SENDERS.isdisjoint(attributes)
        or any((attributes.get(name) or "get").strip().lower() != "get" for name in _METHODS)
        or any(call in (attributes.get("onclick") or "") for call in ("confirm(", ".submit("))
    )
