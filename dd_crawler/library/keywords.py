"""The commands' flags as keywords, for type checkers and editors.

Nothing is checked against these: the command's own parser takes the keywords. A test keeps the two
in step. None is the same as leaving a keyword out.
"""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Literal, TypedDict

File = str | PathLike[str]
Words = str | Iterable[str]
Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]
Login = tuple[str, str, str]  # the login page's URL, the user's name and the password


class CommonKeywords(TypedDict, total=False):
    settings: Mapping[str, object] | None  # as after -s


class CrawlKeywords(CommonKeywords, total=False):
    output: File | None
    workers: int | None
    topic: str | None
    not_topic: str | None
    keywords: File | Iterable[str] | None
    examples: File | Iterable[File] | None
    page_clf: File | None
    clf: File | None
    max_pages: int | None
    max_pages_per_site: int | None
    depth: int | None
    delay: float | None
    render: str | None
    name: str | None
    scope: Literal["hosts", "sites", "web"] | None
    allow: Patterns | None
    deny: Patterns | None
    login: Login | Iterable[Login] | None
    logins: File | None
    files: Words | None
    text: bool | None
    warc: bool | None
    refresh: bool | None
    unset: Words | None
    arguments: Mapping[str, object] | None  # the spider's, as after -a


class ScrapeKeywords(CommonKeywords, total=False):
    render: str | None


class ReadKeywords(CommonKeywords, total=False):
    all: bool | None
    changes: bool | None
    min_score: float | None
    language: Words | None
    site: Words | None
    sites: bool | None
    model: File | None
    crawl_scores: bool | None
