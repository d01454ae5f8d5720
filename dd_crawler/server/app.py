"""`dd-crawler serve`: the dashboard, the HTTP API and the metrics on one port."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from redis.exceptions import RedisError
from scrapy.settings import Settings

from dd_crawler.browser import capabilities
from dd_crawler.browser.options import RenderOptions
from dd_crawler.control.connecting import connected
from dd_crawler.control.hosting import BusyError, HostedCrawls
from dd_crawler.control.liveness import are_workers_silent
from dd_crawler.control.status import crawl_status
from dd_crawler.errors import Contained, UserError
from dd_crawler.focus.options import FocusOptions
from dd_crawler.frontier.choosing import choose_crawl, crawl_names
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.history import history_of
from dd_crawler.frontier.steering import url_state
from dd_crawler.options.redis import RedisOptions
from dd_crawler.server import metrics, openapi, panels
from dd_crawler.server.access import check_exposure, guard, problem
from dd_crawler.server.crawl_api import CrawlApi
from dd_crawler.server.operations import OPERATIONS, Operation
from dd_crawler.server.review_api import ReviewApi
from dd_crawler.server.scrape_api import ScrapeApi
from dd_crawler.server.static import static_files

_LARGEST_BODY = 16 * 2**20
_COOLDOWN_CRAWLS = 5  # the latest, whose cool-downs a scrape respects


class _NoCrawlError(UserError):
    pass


async def serve(
    settings: Settings, crawl: str, host: str, port: int, token: str, say: Callable[[str], None]
) -> None:
    """Until SIGINT or SIGTERM. `say` gets the address, once it answers."""
    check_exposure(host, token)
    stopped = asyncio.Event()
    async with contextlib.AsyncExitStack() as stack:
        connection = await stack.enter_async_context(connected(RedisOptions.read(settings)))
        app = application(connection, settings, crawl, token)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, host.strip("[]"), port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UserError(
                f"Cannot listen on {host}:{port} ({cause}): choose another --port or --host"
            ) from None
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        shown = f"[{host.strip('[]')}]" if ":" in host else host
        say(f"http://{shown}:{runner.addresses[0][1]}/")
        await stopped.wait()


def application(
    connection: Connection, settings: Settings, crawl: str, token: str
) -> web.Application:
    """`crawl` is the one that a request means if it names none; it may be empty."""
    reviews = ReviewApi(FocusOptions.read(settings).embedding_model)
    crawls = CrawlApi(settings)
    operations = [*OPERATIONS, *crawls.operations, *reviews.operations]
    described = orjson.dumps(openapi.description(operations)).decode()
    static = static_files() | {"/openapi.json": ("application/json", described)}
    # A page needs its files before it can ask for the token.
    middlewares = [guard(token, public={*static, "/health"}), _errors]
    app = web.Application(middlewares=middlewares, client_max_size=_LARGEST_BODY)
    views = _Views(connection, settings, crawl, crawls.hosted)
    scrapes = ScrapeApi(settings, views.cooldown_of)
    app.on_cleanup.extend([lambda _: scrapes.close(), lambda _: crawls.hosted.close()])
    app.add_routes(web.route(o.method, o.path, partial(views.operate, o)) for o in operations)
    app.add_routes(_fixed(path, *file) for path, file in static.items())
    app.add_routes(
        [
            web.post("/scrape", scrapes.handle),
            web.get("/capabilities", views.capabilities),
            web.get("/crawls", views.crawls),
            web.get("/health", views.health),
            web.get("/metrics", views.metrics),
            web.get("/panels", views.panels),
        ]
    )
    return app


def _fixed(path: str, content_type: str, text: str) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type)

    return web.get(path, handle)


def _json(value: Any) -> web.Response:
    return web.Response(body=orjson.dumps(value), content_type="application/json")


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        with Contained():
            return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return problem(413, f"The body is over {_LARGEST_BODY >> 20} MB: send it in parts")
    except web.HTTPClientError as error:
        return problem(error.status, f"{error.reason}: /openapi.json lists the operations")
    except BusyError as error:
        return problem(429, str(error))
    except UserError as error:
        status = 404 if isinstance(error, _NoCrawlError) else 400
        return problem(503 if _is_outage(error) else status, str(error))


def _is_outage(error: UserError) -> bool:
    return isinstance(error.__context__, (RedisError, OSError))


class _Views:
    def __init__(
        self, connection: Connection, settings: Settings, crawl: str, hosted: HostedCrawls
    ) -> None:
        self._connection = connection
        self._hosted = hosted
        self._render_options = RenderOptions.read(settings)
        self._default = crawl

    async def _crawl(self, request: web.Request) -> Crawl:
        try:
            return await choose_crawl(self._connection, request.query.get("crawl") or self._default)
        except UserError as error:
            if _is_outage(error):
                raise
            raise _NoCrawlError(error) from None

    async def _latest(self, most: int | None = None) -> list[Crawl]:
        names = await crawl_names(self._connection)
        return [await Crawl.find(self._connection, name) for name in names[:most]]

    async def operate(self, operation: Operation, request: web.Request) -> web.Response:
        try:
            if operation.method == "GET":
                query = {name: value for name, value in request.query.items() if name != "crawl"}
                given = msgspec.convert(query, operation.input_type, strict=False)
            else:
                given = msgspec.json.decode(
                    await request.read() or b"{}", type=operation.input_type
                )
        except (msgspec.DecodeError, UnicodeError) as error:
            return problem(400, f"The request is wrong ({str(error)[:200]}): see /openapi.json")
        if operation.by_name:
            return _json(await operation.handler(request.query.get("crawl", ""), given))
        return _json(await operation.handler(await self._crawl(request), given))

    async def crawls(self, request: web.Request) -> web.Response:
        names = await crawl_names(self._connection)
        return _json({"crawls": sorted(names, key=lambda name: name != self._default)})

    async def capabilities(self, request: web.Request) -> web.Response:
        backends = await asyncio.to_thread(capabilities.report, self._render_options)
        return _json({"backends": backends})

    async def health(self, request: web.Request) -> web.Response:
        try:
            await self._connection.read("PING")
        except UserError:  # its message names the server, and this needs no token
            return problem(503, "Redis does not answer")
        return _json({"ok": True})

    async def metrics(self, request: web.Request) -> web.Response:
        statuses = [await crawl_status(c, metrics.MOST_SITES) for c in await self._latest()]
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=metrics.exposition(statuses).encode(), headers=headers)

    async def panels(self, request: web.Request) -> web.Response:
        crawl = await self._crawl(request)
        status = await crawl_status(crawl, panels.ROWS)
        is_silent = bool(status["workers"]) and await are_workers_silent(crawl)
        hosted = self._hosted.state_of(crawl.name)
        status["verdict"] = self._hosted.verdict_on(crawl.name, status["verdict"])
        html = panels.panels(status, await history_of(crawl), hosted, is_silent=is_silent)
        return web.Response(text=str(html), content_type="text/html")

    async def cooldown_of(self, url: str) -> float:
        try:
            crawls = await self._latest(_COOLDOWN_CRAWLS)
            return max([(await url_state(c, url)).site_rests_for for c in crawls], default=0)
        except UserError:  # a scrape needs no Redis
            return 0
