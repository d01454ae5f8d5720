"""What the scheduler needs of Scrapy's engine that has no public interface.

setup.py bounds Scrapy's version for the sake of this module.
"""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine

from dd_crawler.errors import as_exception

logger = logging.getLogger("dd_crawler")


def wake(engine: ExecutionEngine) -> None:
    """Have the engine ask for requests now, and not at its next 5-second beat."""
    if engine._slot:
        engine._slot.nextcall.schedule()


def is_starting(engine: ExecutionEngine) -> bool:
    """Whether the spider's `start` may still yield."""
    return engine._start is not None


def is_dropping_requests(engine: ExecutionEngine) -> bool:
    return engine._stop_mode == "fast"


def call_when_processed(engine: ExecutionEngine, listener: Callable[[Request], None]) -> None:
    """Call `listener` once all that a request led to has reached the scheduler and the feeds.

    No signal marks that moment: a callback's output is processed after the callback returns.
    """
    slot = engine._slot
    assert slot
    remove_request = slot.remove_request

    def remove_and_tell(request: Request) -> None:
        listener(request)
        remove_request(request)

    slot.remove_request = remove_and_tell  # type: ignore[method-assign]


def contain_downloads(
    engine: ExecutionEngine, listener: Callable[[Request, Exception], None] | None = None
) -> None:
    """Have a panic in a handler or a downloader middleware fail its request, as an Exception.

    `listener` hears of each error that leaves the middlewares.
    """
    manager: Any = engine.downloader.middleware
    download = manager.download_async

    async def contained(send: Any, request: Request) -> Any:
        try:
            return await download(send, request)
        except BaseException as raised:
            error = as_exception(raised)
            if listener:
                listener(request, error)
            raise error  # noqa: B904

    manager.download_async = contained


def watch_scraping(
    engine: ExecutionEngine,
    store: Callable[[Any, Any], Awaitable[None]],
    listener: Callable[[Any], None],
) -> None:
    """Call `store` with each item and its response, after the `item_scraped` signal.

    Call `listener` with the response, or the Failure, whose processing raised an error that no
    signal tells of. Scrapy would only log it, or after a panic wait for that request for ever.
    """
    scraper: Any = engine.scraper
    manager: Any = engine.signals
    send = manager.send_catch_log_async

    def guarded(step: Callable[[Any, Any], Awaitable[None]], place: int) -> Any:
        async def run(*arguments: Any) -> None:
            try:
                await step(*arguments)
            except BaseException as error:
                logger.error("Error processing %s", arguments[place], exc_info=as_exception(error))
                listener(arguments[place])

        return run

    async def send_and_check(signal: object, **named: Any) -> Any:
        results = await send(signal, **named)
        if signal is not signals.item_scraped:
            return results
        for result in results:
            if isinstance(result, BaseException):
                logger.error("Error processing %s", named["response"], exc_info=result)
            if isinstance(result, BaseException) or isinstance(result[1], Exception):
                listener(named["response"])
        await guarded_store(named["item"], named["response"])
        return results

    guarded_store = guarded(store, 1)
    scraper._scrape = guarded(scraper._scrape, 0)
    # Scrapy gives each item a task of its own.
    scraper._process_spidermw_output_async = guarded(scraper._process_spidermw_output_async, 1)
    manager.send_catch_log_async = send_and_check
