"""The HTTP API's inputs and outputs. Validation and the OpenAPI schemas come from these."""

from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta, Struct

Harvest = Annotated[
    float | None,
    Meta(description="The share of scored pages that are relevant, if any are scored."),
]


class NoInput(Struct, forbid_unknown_fields=True):
    pass


class StatusQuery(NoInput):
    top: Annotated[int, Meta(ge=1, le=1000, description="The most sites in each list.")] = 10


class FateQuery(NoInput):
    url: str


class BanTarget(NoInput):
    target: Annotated[str, Meta(description="A site, a host, or the start of a URL.")]
    pattern: Annotated[bool, Meta(description="The target is a regular expression.")] = False


class Problem(TypedDict):
    error: Annotated[str, Meta(description="The cause and the fix, in one line.")]


class Health(TypedDict):
    ok: bool


class Crawls(TypedDict):
    crawls: Annotated[list[str], Meta(description="The server's crawl, then the latest first.")]


class WorkerStatus(TypedDict, total=False):
    started: float
    done: int
    items: int
    relevant: int
    in_progress: int


class Figures(TypedDict):
    """URLs by their latest outcome: known = stored + left_out + failed + queued."""

    known: int
    stored: int
    left_out: int
    failed: int
    queued: int
    scored: int
    relevant: int
    seconds: Annotated[float, Meta(description="For which a worker was running.")]
    mean_speed: Annotated[float, Meta(description="Stored pages a second.")]


class Absence(TypedDict):
    """The URLs that are not stored for one reason. Only a `rule` leaves the crawl complete."""

    reason: str
    kind: Literal["failure", "limit", "rule"]
    urls: int
    is_estimate: bool
    words: str
    advice: Annotated[str, Meta(description="What gets them; `command` ends the sentence.")]
    command: str


class Status(TypedDict):
    crawl: str
    state: Literal["running", "paused", "stopped", "incomplete", "finished"]
    figures: Figures
    is_complete: bool
    verdict: Annotated[str, Meta(description="Why the crawl is complete or not, in plain words.")]
    absences: list[Absence]
    threshold: Annotated[float, Meta(description="A page is relevant from this score up.")]
    ending: Annotated[
        list[str], Meta(description="The last lines of `run`. Empty while there are workers.")
    ]
    missing: Annotated[
        dict[str, int], Meta(description="URLs that failed or that a limit held back, by reason.")
    ]
    left_out: Annotated[
        dict[str, int], Meta(description="URLs that the crawl's rules exclude, by reason.")
    ]
    started: Annotated[int, Meta(description="Unix time.")]
    max_pages: int | None
    pages_per_second: float
    harvest: Harvest
    len: Annotated[int, Meta(description="Queued URLs.")]
    n_domains: Annotated[int, Meta(description="Sites that have a queue.")]
    queues: Annotated[
        list[tuple[str, float, int]], Meta(description="Site, best score and queued URLs.")
    ]
    leased: int
    done: Annotated[int, Meta(description="Visits that have ended.")]
    items: int
    scored: int
    relevant: int
    paused: bool
    workers: dict[str, WorkerStatus]
    outcomes: Annotated[dict[str, int], Meta(description="Visits, by `outcome[/reason]`.")]
    dropped: Annotated[dict[str, int], Meta(description="Links that were not queued, by reason.")]
    n_relevant_domains: int
    relevant_domains: Annotated[
        list[tuple[str, float]],
        Meta(description="Site, and the sum of the squares of its relevant pages' scores."),
    ]
    login_forms: dict[str, dict[str, Any]]
    logins: dict[str, dict[str, Any]]
    escalations: Annotated[dict[str, int], Meta(description="Pages that needed a browser.")]
    bans: list[str]


class Interval(TypedDict):
    """`start` and `end` are seconds of crawling, without the pauses between runs."""

    start: float
    end: float
    pages_per_second: float
    harvest: Harvest
    harvest_so_far: Harvest


class History(TypedDict):
    steps: list[Interval]


class Fate(TypedDict):
    """`status`, `score`, `strategy_used`, `time` and an outcome's `reason` need `run`'s logs."""

    url: str
    site: str
    state: Annotated[str, Meta(description="`unknown`, `queued`, `too_deep` or an outcome.")]
    depth: int | None
    has_item: bool
    reason: str | None
    status: int | None
    score: float | None
    strategy_used: str | None
    time: float | None
    summary: str


class Queued(TypedDict):
    queued: int


class Paused(TypedDict):
    paused: bool


class Banned(TypedDict):
    banned: Annotated[str, Meta(description="The ban's name, as the status lists it.")]
    purged: Annotated[int, Meta(description="Queued URLs that were discarded.")]


class Unbanned(TypedDict):
    unbanned: str


class Backend(TypedDict):
    name: str
    javascript: bool
    interaction: bool
    conditional_get: bool
    cookies: bool
    concurrency: int
    latency_ms: float | None
    memory_mb: float | None
    available: bool
    detail: str
    enable: Annotated[str | None, Meta(description="The command that makes it available.")]


class Capabilities(TypedDict):
    backends: list[Backend]
