"""Scrapy's chain of downloader middlewares, with less work around each call."""

from functools import cached_property, partial, wraps
from inspect import isawaitable
from types import CoroutineType
from typing import Any

from scrapy import Request
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.exceptions import CloseSpider, _InvalidOutput
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

from dd_crawler.records import FetchError


class MiddlewareChain(DownloaderMiddlewareManager):
    """It does not add up the sizes of responses, as worker/pacing.py bounds their memory."""

    def _count_response_size(self, response: Response, request: Request) -> None:
        pass

    @cached_property
    def _request_methods(self) -> list[tuple[int, Any]]:
        return self._methods_named("process_request")

    @cached_property
    def _response_methods(self) -> list[tuple[int, Any]]:
        return self._methods_named("process_response")

    def _methods_named(self, name: str) -> list[tuple[int, Any]]:
        """Each with its place in the chain. One of the old style is given its spider."""
        return [
            (place, wraps(method)(partial(self._handle_mw_method, method)))
            if method in self._mw_methods_requiring_spider
            else (place, method)
            for place, method in enumerate(self.methods[name])
            if method
        ]

    async def _process_request(self, request: Request, download_func: Any) -> Any:
        for _, method in self._request_methods:
            result = method(request=request)
            if result is not None:
                result = await (result if type(result) is CoroutineType else _awaitable(result))
                if result is not None:
                    return _checked(result, method)
        return await download_func(request)

    async def _process_response(self, response: Any, request: Request, index: int = 0) -> Any:
        """`index` is the number of middlewares that the response has passed."""
        for place, method in self._response_methods:
            if place < index:
                continue
            if not isinstance(response, Response):
                break
            try:
                result = method(request=request, response=response)
                if result is not response:
                    result = await (result if type(result) is CoroutineType else _awaitable(result))
            except Exception as error:
                if not self._response_exceptions:
                    raise
                response, index = await self._process_exception(error, request, place + 1)
            else:
                response = result if result is response else _checked(result, method)
        return response

    async def _process_exception(
        self, exception: Exception, request: Request, index: int = 0
    ) -> Any:
        """Where a middleware fetches in another way and that fails too, the rest get its error."""
        methods = self.methods["process_exception"]
        while index < len(methods) and not isinstance(exception, CloseSpider):
            method, index = methods[index], index + 1
            if method is None:
                continue
            try:
                result = self._handle_mw_method(method, request=request, exception=exception)
                if (result := await _awaitable(result)) is not None:
                    return _checked(result, method), index
            except FetchError as error:
                exception = error
        raise exception


def _awaitable(result: Any) -> Any:
    """Something to await, whether the method was plain, asynchronous, or gave a Deferred."""
    if isinstance(result, Deferred):
        return maybe_deferred_to_future(result)
    is_pending = isawaitable(result) and not isinstance(result, Request)  # awaiting one sends it
    return result if is_pending else _ready(result)


async def _ready(result: Any) -> Any:
    return result


def _checked(result: Any, method: Any) -> Response | Request:
    if not isinstance(result, Response | Request):
        raise _InvalidOutput(
            f"{method.__qualname__} gave {type(result)}: give a Response or Request"
        )
    return result
