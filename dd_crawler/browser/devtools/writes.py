"""Which requests of a page's own scripts may change something on a server."""

import json
import re

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_COMMENT = re.compile(r"#.*")
_QUERY = re.compile(r"\s*(?:\{|query\b|fragment\b)")
_MUTATION = re.compile(r"(?:^|\})[\s,]*+mutation\b")
_SEARCH = re.compile(r"/_?m?search(?:\.\w+)?/?$", re.IGNORECASE)


def may_write(method: str, url: str, body: str, *, is_form: bool, is_logged_in: bool) -> bool:
    """Applications also read by POST. Under an account, a POST must show that it only reads."""
    if method in _SAFE_METHODS:
        return False
    if method != "POST" or is_form:
        return True
    queries = _graphql(body)
    if any(map(_MUTATION.search, queries)):
        return True
    is_query = bool(queries) and all(_QUERY.match(query) for query in queries)
    return is_logged_in and not (is_query or _SEARCH.search(url.partition("?")[0]))


def _graphql(body: str) -> list[str]:
    """The text of each operation in a JSON body, which is empty where it has none."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return []
    operations = parsed if isinstance(parsed, list) else [parsed]
    texts = (each.get("query") if isinstance(each, dict) else None for each in operations)
    return [_COMMENT.sub("", text) if isinstance(text, str) else "" for text in texts]
