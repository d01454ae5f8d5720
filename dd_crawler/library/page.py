"""A page as Python callers get it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Page:
    """A fetched page. The fields that `export` has too mean what they mean there."""

    url: str
    title: str
    score: float | None  # from 0 to 1, or None if there is no topic
    text: str = field(repr=False)  # the main content
    markdown: str = field(repr=False)
    language: str | None = field(repr=False)
    published: str | None = field(repr=False)
    author: str | None = field(repr=False)
    site: str = field(repr=False)
    content_type: str = field(repr=False)
    fetched_at: str = field(repr=False)
    depth: int = field(repr=False)  # the links between a seed and this page
    item: dict[str, Any] = field(repr=False, hash=False)  # as stored, after any pipeline

    @property
    def html(self) -> str:
        """The whole page, or the text of a PDF or a plain file."""
        return str(self.item.get("raw_content") or "")

    @cached_property
    def links(self) -> list[str]:
        """The distinct absolute URLs in `html`."""
        from dd_crawler.extract import document, page

        if "html" in self.content_type:
            return list(page.Page(self.url, self.html, is_xml="xml" in self.content_type).links)
        return list(document.DocumentPage(self.url, self.html, document.DocumentInfo("")).links)
