"""A PDF or plain text as a page, so that it is scored and followed as HTML is."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from html import escape

from dd_crawler.extract.page import Page

_URL = re.compile(r"(https?://[^\s<>\"`{}|\\^“”‘’«»，。、；（）]+)")
_PUNCTUATION = ".,;:!?'*"
_BRACKETS = {")": "(", "]": "["}
_TITLE_LINE = re.compile(r"^.*[^\W\d_]{2}.*", re.MULTILINE)
_LONGEST_TITLE = 200
_MOST_URLS = 100_000


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    title: str
    author: str | None = None
    published: str | None = None  # as in 2024-01-31
    links: dict[str, str] = field(default_factory=dict)  # a PDF's: each target with its text


class DocumentPage(Page):
    """Its tree has the title, the text with its URLs as links, and then the PDF's own links."""

    def __init__(self, url: str, content: str, info: DocumentInfo) -> None:
        parts = [f"<title>{escape(info.title)}</title><body><p>"]
        linked = sorted(info.links)
        for index, part in enumerate(_URL.split(content, _MOST_URLS)):
            target = _without_punctuation(part) if index % 2 else ""
            if target and not _is_start_of_link(target, linked):
                parts.append(_link(target, target) + escape(part[len(target) :]))
            else:
                parts.append(escape(part, quote=False).replace("\n\n", " <p>"))
        parts += (f"<p>{_link(target, text)}" for target, text in info.links.items())
        super().__init__(url, "".join(parts))
        self.html = self.content = content  # an item's `raw_content`
        self.info = info


def first_line(text: str) -> str:
    """The title of a document that names none."""
    line = _TITLE_LINE.search(text[: 10 * _LONGEST_TITLE])
    return " ".join(line[0].split()).strip("#=*- ")[:_LONGEST_TITLE] if line else ""


def _link(target: str, text: str) -> str:
    return f'<a href="{escape(target)}">{escape(text)}</a>'


def _is_start_of_link(target: str, linked: list[str]) -> bool:
    """A URL that a PDF breaks across lines is whole only in its link."""
    index = bisect_left(linked, target)
    return index < len(linked) and linked[index].startswith(target)


def _without_punctuation(url: str) -> str:
    """The end of a sentence is no part of a URL, nor is a bracket that was opened before it."""
    url = url.rstrip(_PUNCTUATION)
    for closing, opening in _BRACKETS.items():
        if url.count(closing) > url.count(opening):
            url = url[: url.rindex(closing)].rstrip(_PUNCTUATION)
    return url
