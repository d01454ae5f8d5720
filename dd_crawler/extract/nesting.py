"""Detecting deeply nested HTML before it is parsed, as parsing it would take many seconds."""

import re
from collections import Counter

# Scripts are skipped, as `a<b` and markup in their strings open no element.
_TAG = re.compile(rb"(?is)<script[\s>].*?(?:</script|\Z)|<(/?)([a-z][^\s/<>]{0,40})")
# Elements that need no end tag, so that leaving it out nests nothing.
_UNNESTED = frozenset(
    b"a area base br col dd dt embed hr img input li link meta option p param source td th tr "
    b"track wbr circle ellipse line path polygon polyline rect stop use".split()
)
_CHUNK = 16384
_FEW_TAGS = 60_000  # however they nest, these parse in a second or two


def nests_deeper_than(body: bytes, limit: int) -> bool:
    if len(body) < 3 * limit or body.count(b"<") <= limit or not _may_nest_deeply(body, limit):
        return False
    still_open: Counter[bytes] = Counter()
    tables: list[int] = []  # the depth within each that is open
    depth = 0
    for tag in _TAG.finditer(body):
        name = tag[2] and tag[2].lower()
        if tables and name in (b"td", b"th", b"tr"):
            depth = tables[-1]  # a cell closes what was left open in it, such as a `font`
        elif name == b"table" and not tag[1]:
            tables.append(depth + 1)
        elif name == b"table" and tables:
            depth = tables.pop()
        if not name or name in _UNNESTED:
            continue
        if not tag[1]:
            still_open[name] += 1
            depth += 1
            if depth > limit:
                return True
        elif still_open[name]:
            still_open[name] -= 1
            depth = max(0, depth - 1)
    return False


def _may_nest_deeply(body: bytes, limit: int) -> bool:
    """A quick estimate from counting `<` and `</`, which rules out nearly every real page."""
    tags = depth = 0
    for start in range(0, len(body), _CHUNK):
        brackets = body.count(b"<", start, start + _CHUNK)
        tags += brackets
        depth = max(0, depth + brackets - 2 * body.count(b"</", start, start + _CHUNK))
        if depth > limit or tags > _FEW_TAGS:
            return True
    return False
