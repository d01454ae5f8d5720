"""A feed to standard output, a pipe or a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scrapy.extensions.feedexport import FeedSlot
from scrapy.extensions.postprocessing import PostProcessingManager

from dd_crawler.export.disk import unwritable
from dd_crawler.extensions.feeds.base import Feed, result_of
from dd_crawler.extensions.feeds.local import compresses_in_parts


class StreamFeed(Feed[FeedSlot]):
    _flushed = 0  # items

    async def _open(self, uri: str) -> FeedSlot:
        return self._slot(uri)

    async def _add(self, file: FeedSlot, item: Any) -> None:
        with _writing(file):
            await file.start_exporting()
            assert file.exporter
            await result_of(file.exporter.export_item(item))
        file.itemcount += 1

    async def _commit(self, file: FeedSlot) -> None:
        with _writing(file):
            stream: Any = file.file
            if isinstance(stream, PostProcessingManager):
                if compresses_in_parts(self._options) and file.itemcount != self._flushed:
                    stream.head_plugin.close()  # plugins have no other way to flush
                    stream.head_plugin = stream._get_head_plugin()
                stream = stream.file
            if stream:
                stream.flush()
        self._flushed = file.itemcount

    async def _complete(self, file: FeedSlot) -> None:
        if file.itemcount or (file.store_empty and not self._services.shutdown.error):
            with _writing(file):
                await self._store(file)
            await self._announce(file)


@contextmanager
def _writing(slot: FeedSlot) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(
            Path("/dev/stdout" if slot.uri == "stdout:" else slot.uri), error
        ) from None
