"""The HTTP API's operations on a crawl, as one table from which routes and OpenAPI are made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from dd_crawler.control import steering as controls
from dd_crawler.control.fate import fate_of
from dd_crawler.frontier import held
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.history import history_of
from dd_crawler.frontier.steering import set_paused
from dd_crawler.server import schemas as shapes

Act = Callable[[Crawl, Any], Awaitable[Any]]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    summary: str
    takes: type[shapes.Nothing]  # the query of a GET, or the body of a POST
    gives: type
    act: Act


OPERATIONS: list[Operation] = []


def _operation(route: str, summary: str, gives: type) -> Callable[[Act], Act]:
    def register(act: Act) -> Act:
        method, path = route.split()
        takes = act.__annotations__["given"]
        OPERATIONS.append(Operation(method, path, summary, takes, gives, act))
        return act

    return register


@_operation("GET /status", "Totals, speed, workers, sites, outcomes and logins", shapes.Status)
async def status(crawl: Crawl, given: shapes.StatusQuery) -> Any:
    return await controls.crawl_status(crawl, given.top)


@_operation("GET /history", "Speed and harvest over time", shapes.History)
async def history(crawl: Crawl, given: shapes.Nothing) -> Any:
    return {"steps": await history_of(crawl)}


@_operation("GET /fate", "What became of a URL", shapes.Fate)
async def fate(crawl: Crawl, given: shapes.FateQuery) -> Any:
    return await fate_of(crawl, given.url)


@_operation("POST /seeds", "Add seeds; if one is bad, none is added", shapes.Queued)
async def add_seeds(crawl: Crawl, given: shapes.Seeds) -> Any:
    return await controls.queue_seeds(crawl, given.urls)


@_operation("POST /pause", "Let requests in flight finish, and start no more", shapes.Paused)
async def pause(crawl: Crawl, given: shapes.Nothing) -> Any:
    await set_paused(crawl, True)
    return {"paused": True}


@_operation("POST /resume", "Let a paused crawl go on", shapes.Paused)
async def resume(crawl: Crawl, given: shapes.Nothing) -> Any:
    await set_paused(crawl, False)
    return {"paused": False}


@_operation("POST /ban", "Ban a site or URLs, and purge them from the queue", shapes.Banned)
async def ban(crawl: Crawl, given: shapes.BanTarget) -> Any:
    return await controls.impose(crawl, controls.ban_of(given.target, given.pattern))


@_operation("POST /unban", "Lift a ban, so that its URLs can be found again", shapes.Unbanned)
async def unban(crawl: Crawl, given: shapes.BanTarget) -> Any:
    return await controls.lift(crawl, given.target, given.pattern)


@_operation("POST /retry", "Queue the failed and held back URLs again", shapes.Queued)
async def retry(crawl: Crawl, given: shapes.Nothing) -> Any:
    return {"queued": (await held.retry(crawl))[0]}
