"""A feed in a local file, which workers share and a resumed crawl adds to."""

import bz2
import csv
import gzip
import io
import lzma
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from scrapy import Spider, exporters
from scrapy.extensions import postprocessing
from scrapy.extensions.feedexport import FeedSlot, FileFeedStorage
from scrapy.utils.misc import load_object
from w3lib.url import file_uri_to_path

from dd_crawler.export.appender import Appender, gzip_member
from dd_crawler.export.document import Document, Frame
from dd_crawler.extensions.feeds.base import Feed, ItemBuffer, result_of
from dd_crawler.extensions.feeds.formats import JsonLinesExporter

_LINES = ("jl", "jsonl", "jsonlines")
# Exporters that write each item as it comes, and independently of the others.
_APPENDABLE = (
    JsonLinesExporter,
    exporters.JsonLinesItemExporter,
    exporters.JsonItemExporter,
    exporters.XmlItemExporter,
    exporters.CsvItemExporter,
    exporters.PickleItemExporter,
    exporters.MarshalItemExporter,
    exporters.PprintItemExporter,
)
# Plugins whose streams can be concatenated, and what reads them.
_READERS: dict[Any, Callable[..., Any]] = {
    postprocessing.GzipPlugin: gzip.open,
    postprocessing.Bz2Plugin: bz2.open,
    postprocessing.LZMAPlugin: lzma.open,
}


def path_of(uri: str) -> Path:
    path = file_uri_to_path(uri) if uri.startswith("file:") else uri.removeprefix("gzip:")
    return Path(f"{path.removesuffix('.gz')}.gz" if uri.startswith("gzip:") else path).expanduser()


class FileStorage(FileFeedStorage):
    """Scrapy's storage for files, with `~` and `gzip:`."""

    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        super().__init__(str(path_of(uri)), feed_options=feed_options)
        self._gzipped = uri.startswith("gzip:")

    def open(self, spider: Spider) -> IO[bytes]:
        if not self._gzipped:
            return super().open(spider)
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        return cast("IO[bytes]", gzip.open(self.path, self.write_mode))


def can_append(options: dict[str, Any], exporter: type) -> bool:
    return (
        (options["format"] in _LINES or issubclass(exporter, _APPENDABLE))
        and compresses_in_parts(options)
        and "\n".encode(options["encoding"] or "utf-8") == b"\n"  # no byte order mark
    )


def compresses_in_parts(options: dict[str, Any]) -> bool:
    is_xz = options.get("lzma_format") in (None, lzma.FORMAT_XZ)
    return is_xz and all(plugin in _READERS for plugin in _plugins(options))


def _plugins(options: dict[str, Any]) -> list[Any]:
    return [load_object(plugin) for plugin in options.get("postprocessing", ())]


@dataclass(slots=True)
class _File:
    slot: FeedSlot
    output: Appender
    frame: Frame
    buffer: ItemBuffer
    exporter: Any
    lacks_header: bool


class LocalFeed(Feed[_File]):
    async def _open(self, uri: str) -> _File:
        path, buffer, options = path_of(uri), ItemBuffer(), self._options
        frame, exporter = await self._frame(), self._exporter(buffer)
        gzipped, overwrite = uri.startswith("gzip:"), options["mode"] == "overwrite"
        if self._batch_size and self._services.worker:
            with suppress(OSError):  # `-O` never replaces a batch of the same crawl
                overwrite &= path.stat().st_mtime < self._services.worker.crawl.started
        is_csv = isinstance(exporter, exporters.CsvItemExporter)
        if options["format"] in _LINES and frame == Frame() and not _plugins(options):
            output = Appender(path, gzipped=gzipped, overwrite=overwrite)
        else:
            compress = self._compress if gzipped or _plugins(options) else None
            output = Document(path, frame, compress, overwrite=overwrite)
            await output.prepare()
            if is_csv and exporter.include_headers_line and not (overwrite or options["fields"]):
                exporter.fields_to_export = self._columns(path)
        await result_of(exporter.start_exporting())
        buffer.take()
        if not self._batch_size:  # so that `-O` can be refused if the crawl has items there
            self._services.outputs.append(output)
        return _File(self._slot(uri, self._batch_id), output, frame, buffer, exporter, is_csv)

    async def _frame(self) -> Frame:
        exporter = self._exporter(buffer := ItemBuffer())
        await result_of(exporter.start_exporting())
        head = buffer.take()
        await result_of(exporter.finish_exporting())
        separator = b""
        if isinstance(exporter, exporters.JsonItemExporter):
            separator = b"," if exporter.indent is None else b",\n"
        return Frame(head, separator, buffer.take())

    def _compress(self, data: bytes) -> bytes:
        if plugins := _plugins(self._options):
            buffer: Any = ItemBuffer()
            options = self._options | {"gzip_mtime": 0}  # a tail is known by its bytes
            with postprocessing.PostProcessingManager(plugins, buffer, options) as processing:
                processing.write(data)
            data = buffer.take()
        return gzip_member(data) if self._uri.startswith("gzip:") else data

    def _columns(self, path: Path) -> list[str] | None:
        """Those of a CSV file that is being continued."""
        readers = [_READERS[plugin] for plugin in _plugins(self._options)]
        readers += [gzip.open] if self._uri.startswith("gzip:") else []
        with path.open("rb") as stored, suppress(OSError, EOFError, ValueError, lzma.LZMAError):
            file = stored
            for reader in reversed(readers):
                file = reader(file)
            text = io.TextIOWrapper(file, self._options["encoding"] or "utf-8", newline="")
            given = self._options["item_export_kwargs"]
            dialect = {k: given[k] for k in ("dialect", "delimiter", "quotechar") if k in given}
            return next(csv.reader(text, **dialect), None)
        return None

    async def _add(self, file: _File, item: Any) -> None:
        exporter = file.exporter
        if file.lacks_header:  # a CSV header is what comes before the first row only
            with suppress(Exception):
                await result_of(exporter.export_item(item))
            first = file.buffer.take()
            file.frame.head, file.lacks_header = first, False
            row = await self._record(file, item)
            file.frame.head = first.removesuffix(row)
        else:
            row = await self._record(file, item)
        file.output.write(row)
        file.slot.itemcount += 1

    async def _record(self, file: _File, item: Any) -> bytes:
        if file.frame.separator:
            file.exporter.first_item = True  # the file knows whether it is
        try:
            if (pending := file.exporter.export_item(item)) is not None:
                await result_of(pending)
        finally:
            record = file.buffer.take()
        return record

    async def _commit(self, file: _File) -> None:
        await file.output.commit()

    async def _complete(self, file: _File) -> None:
        if self._services.shutdown.error and file.output.replaces_from:
            file.output.close()  # a run that could not start leaves the old items as they are
        await file.output.finish()
        await self._announce(file.slot)
