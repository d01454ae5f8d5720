"""The records that pass between the parts of a crawl."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, TypedDict


class Outcome(StrEnum):
    """How a lease ended."""

    SUCCESS = "success"
    REDIRECTED = "redirected"
    NOT_MODIFIED = "not_modified"
    SKIPPED = "skipped"
    AUTH_WALL = "auth_wall"
    FAILED = "failed"


class Role(StrEnum):
    """What a candidate does to the crawl's scope."""

    LINK = "link"  # nothing
    SEED = "seed"  # brings its site into scope, and its host may have a non-public address
    MOVED_SEED = "moved_seed"  # the target of a seed's redirect: only brings its site into scope


class Health(StrEnum):
    """What one request showed of its site."""

    UNKNOWN = "unknown"
    WELL = "well"
    STRAINED = "strained"  # it asked us to slow down
    DOWN = "down"  # it gave no answer, or its gateway had none


class Extras(TypedDict, total=False):
    """What only some candidates have. The keys are stored in Redis, so they never change."""

    seed: bool  # it is a seed, or a seed redirected to it
    via: list[bytes]  # fingerprints of the URLs that redirected to it
    request: bytes  # a Request that a spider yielded; see worker/stored_requests.py
    validators: dict[str, str]  # headers that make its next visit conditional
    second_visit: list[str]  # gates: fetched again; the new cookies' names, if it has an item
    parent_text: int  # a route of the page that links to it: the hash of that page's text
    junk_parents: list[str]  # dedup: the junk page that links to it, and those that led there
    logs_in: bool  # login: it stands for logging in, and not for a page
    listed: list[Any]  # sitemaps: its source, title, summary and date there, if its site blocks
    sitemap_level: int  # sitemaps: it is a sitemap, below this many indexes
    revisit: bool  # refresh: it is a stored page that a refresh queued
    content: bytes  # refresh: the digest of its main content at its last visit
    recrawl_factor: float  # refresh: its interval, as a multiple of RECRAWL_AFTER


@dataclass(slots=True)
class Candidate:
    """A URL on its way to its site's queue, or back from it."""

    url: str
    depth: int = 0
    priority: int = 0
    parent: bytes = b""  # urls.digest of the page that linked to it
    role: Role = Role.LINK
    # The features of a link whose priority may still change. See lua/lib/evidence.lua.
    evidence: bytes = b""
    # Non-zero for a URL that may be part of a trap. See scope/traps.py.
    family: int = 0
    extras: Extras | None = None
    # Stands in for urls.fingerprint where the URL alone does not identify the request.
    fingerprint: bytes = b""
    # True for a link from another site, or from https to http: it is fetched with no Referer.
    no_referrer: bool = False


@dataclass(slots=True)
class LeaseResult:
    """What became of a lease. Only `end` and `give_back` write `outcome` and `reason`."""

    outcome: Outcome | None = None
    reason: str | None = None
    status: int | None = None
    latency: float | None = None
    strategy_used: str = "http"
    score: float | None = None
    title: str = ""  # for the response log, if a report may list the page
    wrote_item: bool = False
    found: list[Candidate] = field(default_factory=list)
    # Its links that another page had just found. Whichever page ends first sends them.
    also_found: list[Candidate] | None = None
    # By reason, links that the frontier does not keep. It keeps this page, to read it again.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # For each partition, the serial number of the write that added this page's links there.
    relies_on: dict[int, int] | None = None
    # Seconds after which to try again. The outcome is then not final, and is not logged.
    retry_in: float | None = None
    is_given_back: bool = False
    # Keeps the candidate under this name, for Frontier.requeue. Failures go on "failed".
    requeue_lists: list[str] = field(default_factory=list)
    # Whether a page of a suspect family brought nothing new; None for any other page.
    unproductive: bool | None = None
    # Headers that make the next visit conditional. Set only in a crawl that recrawls.
    validators: dict[str, str] | None = None
    # Added to both the item's metadata and the line in the response log.
    facts: dict[str, Any] = field(default_factory=dict)

    def end(self, outcome: Outcome, reason: str | None = None) -> None:
        """Record the outcome. A later call replaces it, unless the lease has been given back."""
        if not self.is_given_back:
            self.outcome, self.reason = outcome, reason

    def give_back(self) -> None:
        """Have the URL queued again as it was, with no attempt counted. This is final."""
        self.is_given_back = True
        self.outcome = self.reason = self.retry_in = None
        self.wrote_item = False


@dataclass(slots=True, eq=False)
class Lease:
    """A worker's claim on a candidate. It lasts while the worker renews it."""

    token: str
    site: str
    candidate: Candidate
    attempts: int = 0  # earlier ones that asked for a retry
    lapses: int = 0  # earlier ones whose worker died
    on_seed_host: bool = False
    has_item: bool = False  # it is fetched again only for its links
    refusal: str | None = None  # why the frontier says to end it without a request
    result: LeaseResult = field(default_factory=LeaseResult)


@dataclass(slots=True, eq=False)
class Permit:
    """Permission to send one request to a site, within the limits that all workers share."""

    token: str
    site: str
    # The site gets no other permit until this request leaves, as its delay counts from then.
    holds_gate: bool
    granted_at: float  # time.monotonic
    started_at: float | None = None
    crawl_delay: float | None = None  # of the request's host; None means the site's longest
    ended: bool = False
    health: Health = Health.UNKNOWN
    pause: float = 0  # seconds for which the whole site is to be left alone
    address: str | None = None  # where it holds a slot
    leaves_at: float = 0  # time.monotonic; the address's rate allows no earlier start
    moved_to: str | None = None  # the request's address, if that turned out to be another


@dataclass(slots=True)
class Reply:
    """What a server answered."""

    url: str
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    may_be_cut: bool = False  # by a Content-Length that is too small; see fetch/short_length.py


class FetchError(Exception):
    """A request that brought no usable reply."""

    def __init__(
        self,
        reason: str,
        *,
        outcome: Outcome = Outcome.FAILED,
        retry: bool = False,
        health: Health = Health.UNKNOWN,
        status: int | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.outcome = outcome
        self.retry = retry
        self.health = health
        self.status = status


class PostponedError(FetchError):
    """The page was not asked for, as it has to wait. It gets more tries than one that failed."""


# A key whose value changes whenever failed URLs are queued again: earlier failures no longer count.
REQUEUE_KEY = "requeued"


class KeyValueStore(Protocol):
    """Small facts that a crawl's workers share: in Redis, or in memory where there is no crawl.

    A key stands alone and may expire. A table holds fields, can be read whole, and never expires.
    """

    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes, ttl: float | None = None) -> None: ...

    async def put_if_absent(self, key: str, value: bytes, ttl: float | None = None) -> bool:
        """True for exactly one of the workers that try."""

    async def expire_if(self, key: str, value: bytes, ttl: float) -> bool:
        """Give the key a new lifetime if it has this value, and say if it has. 0 deletes it."""

    async def delete(self, key: str) -> None: ...

    async def get_field(self, table: str, key: str) -> bytes | None: ...

    async def put_field(self, table: str, key: str, value: bytes) -> None: ...

    async def add_to_field(self, table: str, key: str, amount: int = 1) -> int: ...

    async def read_table(self, table: str, limit: int = 10_000) -> dict[str, bytes]: ...
