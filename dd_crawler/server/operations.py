"""The HTTP API's operations on a crawl, as one table from which routes and OpenAPI are made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from dd_crawler.control import steering
from dd_crawler.control.fate import fate_of
from dd_crawler.control.status import crawl_status
from dd_crawler.frontier import held
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.history import history_of
from dd_crawler.frontier.steering import set_paused
from dd_crawler.server import schemas

Handler = Callable[[Any, Any], Awaitable[Any]]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    summary: str
    output_type: type
    handler: Handler
    # The handler gets the crawl's name as it was given, and not the Crawl: a default crawl is not
    # to be deleted, and a crawl's folder may outlast its state in Redis.
    by_name: bool = False

    @property
    def input_type(self) -> type[schemas.NoInput]:
        """The query of a GET, or the body of a POST."""
        given: type[schemas.NoInput] = self.handler.__annotations__["given"]
        return given


OPERATIONS: list[Operation] = []


def _operation(route: str, summary: str, output_type: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        method, path = route.split()
        OPERATIONS.append(Operation(method, path, summary, output_type, handler))
        return handler

    return register


@_operation("GET /status", "Totals, speed, workers, sites, outcomes and logins", schemas.Status)
async def status(crawl: Crawl, given: schemas.StatusQuery) -> Any:
    return await crawl_status(crawl, given.top)


@_operation("GET /history", "Speed and harvest over time", schemas.History)
async def history(crawl: Crawl, given: schemas.NoInput) -> Any:
    return {"steps": await history_of(crawl)}


@_operation("GET /fate", "What became of a URL", schemas.Fate)
async def fate(crawl: Crawl, given: schemas.FateQuery) -> Any:
    return await fate_of(crawl, given.url)


@_operation("POST /pause", "Let requests in flight finish, and start no more", schemas.Paused)
async def pause(crawl: Crawl, given: schemas.NoInput) -> Any:
    await set_paused(crawl, True)
    return {"paused": True}


@_operation("POST /resume", "Let a paused crawl go on", schemas.Paused)
async def resume(crawl: Crawl, given: schemas.NoInput) -> Any:
    await set_paused(crawl, False)
    return {"paused": False}


@_operation("POST /ban", "Ban a site or URLs, and purge them from the queue", schemas.Banned)
async def ban(crawl: Crawl, given: schemas.BanTarget) -> Any:
    return await steering.impose(crawl, steering.ban_of(given.target, given.pattern))


@_operation("POST /unban", "Lift a ban, so that its URLs can be found again", schemas.Unbanned)
async def unban(crawl: Crawl, given: schemas.BanTarget) -> Any:
    return await steering.lift(crawl, given.target, given.pattern)


@_operation("POST /retry", "Queue the failed and held back URLs again", schemas.Queued)
async def retry(crawl: Crawl, given: schemas.NoInput) -> Any:
    return {"queued": (await held.retry(crawl))[0]}
