"""A digest of a page's main content."""

import turbohtml
from xxhash import xxh3_64_digest

from dd_crawler.errors import Contained
from dd_crawler.extract.content.main import PageBlocks


def content_digest(url: str, content: str, *, is_html: bool) -> bytes:
    """The URL is part of it, as a page that has moved needs an item under its new URL."""
    if is_html:
        content = _main_text(content)
    return xxh3_64_digest(f"{url}\n{content}".encode(errors="replace"))


def _main_text(html: str) -> str:
    """If there is none to be found, any change to the page counts."""
    try:
        with Contained():
            page = PageBlocks(turbohtml.parse(html, positions=False))
            text = page.main_content().text
    except Exception:
        return html
    return f"{page.heading or page.title}\n{text}" if text else html
