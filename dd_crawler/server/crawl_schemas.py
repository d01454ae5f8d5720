"""The inputs and outputs of crawl_api.py."""

from typing import Annotated, TypedDict

from msgspec import Meta, field

from dd_crawler.control.hosting import Scope
from dd_crawler.server.schemas import NoInput, Queued

Skipped = Annotated[list[str], Meta(description="What is wrong with lines of `text`.")]


class Seeds(NoInput):
    """Their sites enter the scope. Their addresses must be public, or in ALLOWED_NETWORKS."""

    urls: Annotated[list[str], Meta(description="If one is bad, none is added.")] = field(
        default_factory=list
    )
    text: Annotated[str, Meta(description="In place of `urls`: what a seed file holds.")] = ""


class Added(Queued):
    known: int
    refused: Annotated[dict[str, int], Meta(description="By reason.")]
    skipped: Skipped
    summary: str


class NewCrawl(Seeds):
    """With a topic the crawl roams, best link first. With none it stays on the seeds' sites."""

    topic: Annotated[str, Meta(description="What is wanted, in plain words.")] = ""
    max_pages: Annotated[int | None, Meta(description="100, and at most API_MAX_PAGES.")] = None
    scope: Scope | None = None


class Started(TypedDict):
    crawl: Annotated[str, Meta(description="Its name, for the other operations.")]
    max_pages: int
    skipped: Skipped


class DocumentsQuery(NoInput):
    cursor: Annotated[str, Meta(description="From an earlier answer. Empty is the start.")] = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    min_score: Annotated[float, Meta(ge=0, le=1, description="A page with no score passes.")] = 0
    offset: Annotated[int, Meta(ge=0, description="Into each document's Markdown.")] = 0
    max_chars: Annotated[int, Meta(ge=0, le=1_000_000, description="Of each.")] = 1_000_000


class Document(TypedDict):
    url: str
    title: str
    score: float | None
    language: str | None
    published: str | None
    fetched_at: str
    markdown: Annotated[str, Meta(description="The main content.")]
    length: Annotated[int, Meta(description="Of the whole Markdown, in characters.")]
    cursor: Annotated[str, Meta(description="Starts at this document.")]


class Documents(TypedDict):
    documents: Annotated[list[Document], Meta(description="In the order of storing.")]
    cursor: Annotated[str, Meta(description="Starts after these documents.")]
    is_running: bool
    is_done: Annotated[bool, Meta(description="The crawl has ended, and these were the last.")]
    problem: Annotated[str | None, Meta(description="Why the crawl failed, or was cut short.")]


class Stopped(TypedDict):
    stopped: str


class Deleted(TypedDict):
    deleted: str
