"""What all kinds of feed share. This uses private parts of Scrapy's FeedExporter."""

import asyncio
import inspect
import io
from types import SimpleNamespace
from typing import IO, Any, Generic, TypeVar, cast

from scrapy import signals
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, apply_uri_params
from scrapy.utils.misc import build_from_crawler

from dd_crawler.errors import UserError
from dd_crawler.extensions.feeds.urls import public
from dd_crawler.worker.services import Services

File = TypeVar("File")


class ItemBuffer(io.BufferedIOBase):
    """Holds what an exporter writes, so that an item on which it breaks leaves no part behind."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


async def result_of(call: Any) -> Any:
    """Exporters and storages may be plain or asynchronous."""
    if hasattr(call, "asFuture"):
        call = call.asFuture(asyncio.get_running_loop())
    return await call if inspect.isawaitable(call) else call


class Feed(Generic[File]):
    """One entry of FEEDS. It writes to one `File`, or to one for each batch."""

    def __init__(self, stock: FeedExporter, template: str, services: Services) -> None:
        self._stock, self._template = stock, template
        self._crawler = stock.crawler
        self._services = services
        self._options = stock.feeds[template]
        self._batch_size: int = self._options["batch_item_count"]
        self._file: File | None = None
        self._full: list[File] = []  # batches that the next commit completes
        self._batch_id, self._count = 1, 0
        self._failure: UserError | None = None
        self._adding = asyncio.Lock()
        self._uri = self._resolve(1)

    async def start(self) -> None:
        """Before the first fetch, so that an output that cannot be used costs no request."""
        if not self._batch_size:
            self._file = await self._open(self._uri)

    async def export(self, item: Any) -> None:
        """Raises only if the item is at fault. The output's own trouble fails the next commit."""
        if self._failure or not self._stock.filters[self._template].accepts(item):
            return
        processor = self._stock.processors[self._template]
        async with self._adding:
            try:
                for one in processor(item) if processor else (item,):
                    file = self._file = self._file or await self._next_batch()
                    await self._add(file, one)
                    self._count += 1
                    if self._count == self._batch_size:
                        self._full.append(file)
                        self._file, self._count = None, 0
            except UserError as error:
                self._failure = error

    async def _next_batch(self) -> File:
        """The crawl counts them, so that no worker or later run uses a number again."""
        self._batch_id = await self._services.kv.add_to_field("batches", public(self._template))
        return await self._open(self._resolve(self._batch_id))

    async def commit(self) -> None:
        if self._failure:
            raise self._failure
        file = self._file  # it may fill up while others are written
        while self._full:
            await self._complete(self._full[0])
            if self._full.pop(0) is file:
                file = None
        if file:
            await self._commit(file)

    async def close(self, *, is_finished: bool) -> None:
        """`is_finished` says that the crawl has nothing left."""
        for file in filter(None, (*self._full, self._file)):
            await self._complete(file)

    async def _open(self, uri: str) -> File:
        raise NotImplementedError

    async def _add(self, file: File, item: Any) -> None:
        raise NotImplementedError

    async def _commit(self, file: File) -> None:
        raise NotImplementedError

    async def _complete(self, file: File) -> None:
        raise NotImplementedError

    def _resolve(self, batch_id: int) -> str:
        assert self._crawler.spider
        before: Any = SimpleNamespace(batch_id=batch_id - 1)
        values = self._stock._get_uri_params(
            self._crawler.spider, self._options["uri_params"], before
        )
        try:
            return apply_uri_params(self._template, values)
        except (KeyError, TypeError):
            raise UserError(
                f"The output {public(self._template)} has a %(placeholder)s with no value: check -o"
            ) from None

    def _exporter(self, buffer: ItemBuffer, **changes: Any) -> Any:
        options = self._options
        given = {name: options[name] for name in ("encoding", "indent")}
        given |= {"fields_to_export": options["fields"], **options["item_export_kwargs"], **changes}
        kind = self._stock.exporters[options["format"]]
        return build_from_crawler(kind, self._crawler, cast("IO[bytes]", buffer), **given)

    def _slot(self, uri: str, batch_id: int = 1, **changes: Any) -> FeedSlot:
        """Scrapy's own chain of exporter, plugins and storage."""
        assert self._crawler.spider
        options = self._options | changes
        slot = self._stock._start_new_batch(
            batch_id, uri, options, self._crawler.spider, self._template
        )
        slot.uri, slot.uri_template = public(uri), public(self._template)
        return slot

    async def _store(self, slot: FeedSlot) -> None:
        await slot.start_exporting()
        await slot.finish_exporting()
        await result_of(slot.storage.store(self._stock._get_file(slot)))

    async def _announce(self, slot: FeedSlot) -> None:
        kind = type(slot.storage).__name__
        self._crawler.stats.inc_value(f"feedexport/item_count/{kind}", slot.itemcount)
        self._crawler.stats.inc_value(f"feedexport/success_count/{kind}")
        await self._crawler.signals.send_catch_log_async(signals.feed_slot_closed, slot=slot)
