"""Scrapy's `-o`, made safe to resume and to share: local files, `gzip:` and JSON lines."""

from pathlib import Path
from typing import IO, Any, Self

import orjson
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter, CsvItemExporter
from scrapy.extensions.feedexport import FeedExporter
from scrapy.utils.serialize import ScrapyJSONEncoder
from w3lib.url import file_uri_to_path

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from dd_crawler.worker.context import context_of

_LINES = ("jl", "jsonl", "jsonlines")
_ONE_DOCUMENT = ("json", "xml")
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class FileStorage:
    """The file is opened as the crawl starts, so that a bad path stops it before any fetch."""

    supported_modes = frozenset({"append", "overwrite"})

    def __init__(self, crawler: Crawler, uri: str, feed_options: dict[str, Any]) -> None:
        self._context = context_of(crawler)
        self._gzipped = uri.startswith("gzip:")
        path = file_uri_to_path(uri) if uri.startswith("file:") else uri.removeprefix("gzip:")
        self._path = Path(f"{path.removesuffix('.gz')}.gz" if self._gzipped else path).expanduser()
        self._format = feed_options["format"]
        self._overwrite = feed_options.get("mode") == "overwrite"
        if "%(" not in uri:
            self._file()

    @classmethod
    def from_crawler(cls, crawler: Crawler, uri: str, *, feed_options: dict[str, Any]) -> Self:
        return cls(crawler, uri, feed_options)

    def _file(self) -> Appender:
        for output in self._context.outputs:  # Scrapy builds each storage twice
            if isinstance(output, Appender) and output.path == self._path:
                return output
        has_content = self._path.is_file() and self._path.stat().st_size > 0
        if self._format in _ONE_DOCUMENT and has_content and not self._overwrite:
            raise UserError(
                f"{self._path} cannot be appended to: write a .jl file, or name a new file"
            )
        lines = self._format in _LINES
        file = Appender(self._path, gzipped=self._gzipped, lines=lines, overwrite=self._overwrite)
        self._context.outputs.append(file)
        return file

    def open(self, spider: Spider) -> Appender:
        try:
            return self._file()
        except UserError as error:
            self._context.outputs.append(_Broken(error))
            raise

    async def store(self, file: Appender) -> None:
        try:
            if self._context.error and file.replaces_from:
                file.close()  # a run that could not start does not leave `[]` for the old items
            await file.finish()
            self._context.outputs.remove(file)
        except UserError as error:
            self._context.record_error(error)


class _Broken:
    def __init__(self, error: UserError) -> None:
        self._error = error

    async def commit(self) -> None:
        raise self._error


class FeedFlusher:
    """Flushes the feeds that Scrapy's own storages write, such as standard output."""

    def __init__(self, exporter: FeedExporter | None) -> None:
        if exporter is None:
            raise UserError("The output cannot be used: give -o FILE.jl or -o gzip:FILE.jl")
        self._exporter = exporter

    async def commit(self) -> None:
        if len(self._exporter.slots) < len(self._exporter.feeds):
            raise UserError("An output's name has a %(placeholder)s with no value: check -o")
        for slot in self._exporter.slots:
            if slot.file and not isinstance(slot.file, Appender):
                try:
                    slot.file.flush()
                except OSError as error:
                    raise UserError(f"Cannot write {slot.uri} ({error.strerror})") from None


class JsonLinesExporter(BaseItemExporter):
    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self._file = file
        self._encode_other = ScrapyJSONEncoder().default

    def export_item(self, item: Any) -> None:
        if self.fields_to_export or type(item) is not dict:
            item = dict(self.get_serialized_fields(item))
        try:
            self._file.write(orjson.dumps(item, default=self._encode_other, option=_JSON_OPTIONS))
        except TypeError as error:
            # Scrapy would log this and go on, and the lease would end without its item.
            if isinstance(self._file, Appender):
                self._file.failure = UserError(
                    f"An item is not JSON ({error}): check the pipelines"
                )
            raise


class CsvExporter(CsvItemExporter):
    def __init__(self, file: Any, **options: Any) -> None:
        if isinstance(file, Appender) and file.continues:
            options["include_headers_line"] = False
        super().__init__(file, **options)

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        """A page that starts like a formula must not run as one in a spreadsheet."""
        cell = super().serialize_field(field, name, value)
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
