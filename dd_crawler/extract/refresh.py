"""The value of a `Refresh` header or of a meta refresh, read as the HTML standard says."""

import re

_VALUE = re.compile(
    r"\s*(?=[\d.])(?P<seconds>\d*)[\d.]*(?:$|(?=[;,\s])\s*[;,]?\s*(?:url\s*=\s*)?(?P<href>.*))",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


def parse_refresh(value: str) -> tuple[float, str] | None:
    """The delay in seconds and the href, which is empty if the page reloads itself."""
    if not (parts := _VALUE.match(value)):
        return None
    href = parts["href"] or ""
    if href.startswith(("'", '"')):
        href = href[1:].partition(href[0])[0]
    return float(parts["seconds"] or 0), href
