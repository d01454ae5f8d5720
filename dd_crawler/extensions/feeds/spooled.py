"""A feed that is stored whole, as a remote one is. Leases commit to a spool on the local disk, and
the spool goes only once the storage has its items."""

import asyncio
import ftplib
import itertools
import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from scrapy.extensions.feedexport import FeedExporter, FeedSlot, S3FeedStorage
from xxhash import xxh3_64_hexdigest

from dd_crawler.errors import Contained, UserError
from dd_crawler.export.disk import unwritable
from dd_crawler.export.spool import Spool, SpoolState
from dd_crawler.extensions.feeds.base import Feed, ItemBuffer, result_of
from dd_crawler.extensions.feeds.formats import JsonLinesExporter
from dd_crawler.extensions.feeds.urls import numbered, public, scrubbed, with_credentials
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
_UNDELIVERED = "spools"  # a table of the crawl: each spool's feed and place, until it is delivered


class SpooledFeed(Feed[Spool]):
    """A spool has a name of its own at the storage, and each delivery replaces that with all its
    items. So a delivery can be repeated, and no worker or run replaces another's items."""

    def __init__(
        self, stock: FeedExporter, template: str, services: Services, storage: type
    ) -> None:
        super().__init__(stock, template, services)
        assert self._services.worker
        self._modes: frozenset[str] = getattr(storage, "supported_modes", None) or frozenset()
        name = f"{self._services.worker.crawl.id}-{xxh3_64_hexdigest(public(template).encode())}"
        self.root = Path(self._crawler.settings["FEED_TEMPDIR"] or "", ".dd-spool", name).absolute()
        self._sink = ItemBuffer()
        self._lines = JsonLinesExporter(cast("IO[bytes]", self._sink))
        self._sending: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await super().start()
        spool = self._file
        if spool and not spool.state.target and self._options["store_empty"]:
            with self._delivering(spool):
                await self._reserve(spool, as_probe=True)

    async def _open(self, uri: str) -> Spool:
        with self._on_disk():
            spool = None if self._batch_size else self._left_for(public(uri))
            spool = spool or Spool.create(self.root, SpoolState(public(uri), self._batch_id))
        await self._note(spool, is_delivered=False)
        return spool

    def _left_for(self, uri: str) -> Spool | None:
        for spool in Spool.unlocked(self.root):
            if spool.state.uri == uri:
                return spool
            spool.release()
        return None

    async def _add(self, file: Spool, item: Any) -> None:
        if self._stock.exporters[self._options["format"]] is not JsonLinesExporter:
            # An item that the format cannot hold must fail now, and not stop every delivery.
            trial = self._exporter(ItemBuffer())
            await result_of(trial.start_exporting())
            await result_of(trial.export_item(item))
        self._lines.export_item(item)
        file.items.write(self._sink.take())

    async def _commit(self, file: Spool) -> None:
        await file.items.commit()

    async def _complete(self, file: Spool) -> None:
        """A full batch is sent while the crawl goes on, which waits if it gets ahead."""
        await file.items.finish()
        if self._sending:
            await self._sending
        self._sending = asyncio.create_task(self._send_batch(file))

    async def _send_batch(self, spool: Spool) -> None:
        try:
            await self._deliver(spool, keep=False)
        except UserError as error:
            self._failure = error

    async def close(self, *, is_finished: bool) -> None:
        if self._sending:
            await self._sending
        if self._failure:
            raise self._failure
        may_grow = not (is_finished or self._batch_size) and "overwrite" in self._modes
        own = filter(None, (*self._full, self._file))
        with self._on_disk():
            for spool in itertools.chain(own, Spool.unlocked(self.root)):
                await self._deliver(spool, keep=may_grow and spool.state.uri == public(self._uri))
        with suppress(OSError):  # unless they hold other spools
            self.root.rmdir()
            self.root.parent.rmdir()

    async def _deliver(self, spool: Spool, *, keep: bool) -> None:
        await spool.items.finish()
        state = spool.state
        is_due_empty = state.sent < 0 and not self._services.shutdown.error
        if spool.size > max(state.sent, 0) or is_due_empty:
            with self._delivering(spool):
                if not state.target:
                    await self._reserve(spool)
                slot = await self._upload(spool)
            state.sent = spool.size
            with self._on_disk():
                await asyncio.to_thread(spool.save)
            logger.info("Delivered %d items to %s", slot.itemcount, state.target)
            await self._announce(slot)
        await self._note(spool, is_delivered=True)
        if not keep:
            await asyncio.to_thread(spool.remove)

    async def _upload(self, spool: Spool) -> FeedSlot:
        mode = "overwrite" if "overwrite" in self._modes else self._options["mode"]
        if self._modes and mode not in self._modes:
            mode = min(self._modes)
        slot = self._slot_for(spool.state.target, mode, spool.state.batch_id)
        await slot.start_exporting()
        assert slot.exporter
        for item in spool.read():
            await result_of(slot.exporter.export_item(item))
            slot.itemcount += 1
            await asyncio.sleep(0)
        await self._store(slot)
        return slot

    async def _reserve(self, spool: Spool, *, as_probe: bool = False) -> None:
        """Find the first name that no other spool of the crawl has, and that with `-o` is new at
        the storage. The crawl's first worker does so as it starts, which tests the storage."""
        kv, token = self._services.kv, spool.folder.name.encode()
        replaces = self._options["mode"] in ("overwrite", None)
        can_create = {"create", "overwrite"} <= self._modes
        for number in itertools.count(1):
            target = numbered(spool.state.uri, number)
            await kv.put_if_absent(f"feed:{target}", token)
            if await kv.get(f"feed:{target}") != token:
                if as_probe:
                    return
                continue
            is_taken = can_create and (as_probe or not replaces) and not await self._create(target)
            if replaces or not is_taken:
                break
        spool.state.target, spool.state.sent = target, -1  # to be delivered, even if empty
        await asyncio.to_thread(spool.save)

    async def _create(self, target: str) -> bool:
        """Store an empty feed, unless there is one."""
        slot = self._slot_for(target, "create")
        storage = slot.storage
        if isinstance(storage, S3FeedStorage) and await asyncio.to_thread(_exists, storage):
            return False
        try:
            await self._store(slot)
        except FileExistsError:
            return False
        except ftplib.error_temp as error:
            # Asked for a missing file's size, some servers say 450 where Scrapy expects 550.
            if not re.match(r"450 .*(not found|no such|not exist)", str(error), re.IGNORECASE):
                raise
            await self._store(self._slot_for(target, "overwrite"))
        return True

    def _slot_for(self, target: str, mode: str | None, batch_id: int = 1) -> FeedSlot:
        changes = {"mode": mode, "overwrite": mode != "append"} if mode else {}
        return self._slot(with_credentials(target, self._uri), batch_id, **changes)

    async def _note(self, spool: Spool, *, is_delivered: bool) -> None:
        place = "" if is_delivered else f"{public(self._template)}\n{_place(self.root)}"
        with suppress(UserError):  # Redis has gone as the worker stops, which is reported
            await self._services.kv.put_field(_UNDELIVERED, spool.folder.name, place.encode())

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unwritable(self.root, error, "the spool in FEED_TEMPDIR,") from None

    @contextmanager
    def _delivering(self, spool: Spool) -> Iterator[None]:
        try:
            with Contained():
                yield
        except UserError:
            raise
        except Exception as error:
            cause = scrubbed(f"{type(error).__name__}: {error}", self._uri)
            waiting = f", and its items wait in {self.root}" if spool.size else ""
            raise UserError(
                f"Cannot deliver {spool.state.target or spool.state.uri} ({cause}){waiting}: once "
                "it can be written to, run the same command again"
            ) from None


def _exists(storage: S3FeedStorage) -> bool:
    """Many S3 servers ignore the condition with which Scrapy creates an object."""
    client = storage.s3_client
    try:
        client.head_object(Bucket=storage.bucketname, Key=storage.keyname)
    except client.exceptions.ClientError:  # it is missing, or the key may only write
        return False
    return True


def _place(root: Path) -> str:
    return f"{root} on {socket.gethostname()}"


async def warn_of_undelivered(services: Services, feeds: list[SpooledFeed]) -> None:
    """Of the spools that these feeds cannot deliver: another machine's, or another feed's."""
    own = {_place(feed.root) for feed in feeds}
    for cell in set((await services.kv.read_table(_UNDELIVERED)).values()):
        feed, _, place = cell.decode().partition("\n")
        if place and place not in own:
            logger.warning(
                "Items for %s are still in %s. Unless a worker there is just delivering them, run "
                "its command again",
                *(feed, place),
            )
