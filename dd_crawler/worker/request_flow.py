"""One task for each request, from the scheduler to the feeds.

Scrapy's engine passes a request through several Deferreds and five tasks, which costs more than
downloading and parsing a small page. This makes the same calls to the same components, in the
same order. setup.py bounds Scrapy's version for the sake of this module.
"""

import asyncio
import inspect
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import _active_crawler
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure

logger = logging.getLogger("scrapy.core.engine")
Download = Callable[[Request], Coroutine[Any, Any, Response | Request]]


class RequestFlow:
    """Making one puts it in the engine's place."""

    def __init__(self, engine: ExecutionEngine, download: Download, *, logs_items: bool) -> None:
        self._engine: Any = engine
        self._download = download
        self._tasks: set[asyncio.Task[None]] = set()
        pipelines: Any = engine.scraper.itemproc
        self._has_item_steps = bool(
            type(pipelines) is not ItemPipelineManager or pipelines.middlewares or logs_items
        )
        self._scrapys_scrape = engine.scraper._scrape
        self._engine._start_scheduled_request = self._start_next  # type: ignore[method-assign]
        assert engine.spider
        self._is_direct = not engine.scraper.spidermw.middlewares and inspect.isasyncgenfunction(
            engine.spider.parse
        )
        if self._is_direct:
            self._engine.scraper._scrape = self._scrape_without_middlewares  # type: ignore[method-assign]

    def _start_next(self) -> bool:
        slot = self._engine._slot
        if (request := slot.scheduler.next_request()) is None:
            self._engine.signals.send_catch_log(signals.scheduler_empty)
            return False
        slot.add_request(request)
        task = asyncio.create_task(self._process(request))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _process(self, request: Request) -> None:
        engine, slot = self._engine, self._engine._slot
        _active_crawler.set(engine.crawler)  # for this task alone
        try:
            result = await self._downloaded(request)
            if isinstance(result, Request):
                engine.crawl(result)
            elif result is not None:
                await engine.scraper._scrape(result, request)
        except Exception:
            logger.exception("Error processing %s", request)
        finally:
            slot.remove_request(request)
            if not slot.inprogress and not slot.closing:  # the engine may now be idle
                slot.nextcall.schedule()

    async def _downloaded(self, request: Request) -> Response | Request | Failure | None:
        """None if a stop has dropped the request, or nobody is to hear that it was ignored."""
        engine = self._engine
        try:
            result = await self._download(request)
        except Exception as error:
            if isinstance(error, IgnoreRequest) and self._is_direct and not request.errback:
                # Its frames refer to it, and would be left to the garbage collector.
                error.__traceback__ = None
                return None
            is_dropped = isinstance(error, DownloadCancelledError) and engine._stop_mode == "fast"
            return None if is_dropped else Failure(error)  # type: ignore[no-untyped-call]
        if isinstance(result, Response):
            result.request, spider = result.request or request, engine.spider
            line = engine.logformatter.crawled(result.request, result, spider)
            if line:
                logger.log(*logformatter_adapter(line), extra={"spider": spider})
            engine.signals.send_catch_log(
                signals.response_received, response=result, request=result.request, spider=spider
            )
        return result

    async def _scrape_without_middlewares(self, result: Any, request: Request) -> None:
        scraper, spider = self._engine.scraper, self._engine.spider
        if isinstance(result, Response) and result.request and not result.request.callback:
            try:
                async for output in spider.parse(result, **result.request.cb_kwargs):
                    if type(output) is dict and not self._has_item_steps:
                        await self._engine.signals.send_catch_log_async(
                            signals.item_scraped, item=output, response=result, spider=spider
                        )
                        continue
                    if isinstance(output, Request) and output.parent_id is None:
                        output.parent_id = result.request.id
                    await scraper._process_spidermw_output_async(output, result)
            except Exception as error:
                scraper._handle_spider_error(error, request, result)
        else:
            await self._scrapys_scrape(result, request)
