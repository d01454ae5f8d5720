"""What the crawler knows about one Scrapy request. It is the only entry of ours in `meta`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from scrapy import Request
from scrapy.http import Response

from dd_crawler.extract.page import Page
from dd_crawler.fetch.request import OtherContent
from dd_crawler.records import Lease

STATE_KEY = "dd_state"


class RequestKind(Enum):
    PAGE = auto()  # for a seed or a link; the reply decides its lease's outcome
    REFETCH = auto()  # the same page again, for a component that judges the reply itself
    SIDE = auto()  # for robots.txt, a sitemap, a file or a login; it has no lease
    SPIDER = auto()  # made by a user's spider; it has a lease if it came through the queue


@dataclass(slots=True)
class RequestState:
    kind: RequestKind = RequestKind.SPIDER
    lease: Lease | None = None
    seed_host: str | None = None  # this host may have a private address, and gets credentials
    parsed: tuple[bytes, Page] | None = None  # the reply's body, and its one parse
    cookie_redirects: int = 0  # redirects back into its own chain that have been followed

    # For the downloader.
    crawl_delay: float | None = None  # its host's, from robots.txt
    on_sent: Callable[[], None] | None = None  # the handler calls this as the request leaves
    render: Callable[[], Awaitable[Response]] | None = None  # fetches the page in place of HTTP
    truncates: bool = False  # a body that is too large is cut short, and not refused
    accepts_documents: bool = False  # a PDF or plain text is as welcome as HTML
    accepts_other: OtherContent | None = None
    probes_host: bool = False  # its failure says nothing of the site's other hosts
    for_unsent_page: bool = False  # it precedes a page that can still go back to the queue

    # For features.
    session_id: str | None = None  # of the login session under which it is sent
    is_login: bool = False  # a step of logging in
    ignores_nofollow: bool = False
    is_escalated: bool = False  # the browser feature has taken over its download
    item_fields: dict[str, Any] | None = None  # what features add to its item

    # These follow from `kind` and `lease`, which never change.
    expects_page: bool = field(init=False)
    page_lease: Lease | None = field(init=False)  # if this is the request for its seed or link
    deciding_lease: Lease | None = field(init=False)  # if this request's reply decides its outcome

    def __post_init__(self) -> None:
        is_page, is_refetch = self.kind is RequestKind.PAGE, self.kind is RequestKind.REFETCH
        self.expects_page = is_page or is_refetch
        self.page_lease = self.lease if is_page else None
        self.deciding_lease = None if is_refetch else self.lease


def state_of(request: Request) -> RequestState:
    try:  # this runs thirty times a page, and the property `meta` would double its cost
        return request._meta[STATE_KEY]  # type: ignore[index, no-any-return]
    except (KeyError, TypeError):
        state = request.meta[STATE_KEY] = RequestState()
        return state


def lease_of(request: Request) -> Lease:
    """For a request that is known to have one."""
    lease = state_of(request).lease
    assert lease
    return lease


def is_unsent(request: Request) -> bool:
    """Whether this is a lease's page, and nothing has been asked of its site for it yet."""
    return "download_latency" not in request.meta and bool(state_of(request).deciding_lease)


def meta_with(request: Request, **changes: Any) -> dict[str, Any]:
    """The `meta` for a copy of a request, with a state of its own that has these changes."""
    return {**request.meta, STATE_KEY: replace(state_of(request), parsed=None, **changes)}
