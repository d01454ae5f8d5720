"""Scrapy's feeds, changed so that each item is on disk before its lease ends.

Scrapy reads FEEDS as usual. The scheduler then takes each feed from its extension, which would
hold items in memory or in a temporary file, and only log a failure to store them.
"""

import logging
import stat
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from scrapy import exporters, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage, StdoutFeedStorage

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.extensions.feeds.base import Feed
from dd_crawler.extensions.feeds.formats import CsvExporter, JsonLinesExporter, XmlExporter
from dd_crawler.extensions.feeds.local import FileStorage, LocalFeed, can_append, path_of
from dd_crawler.extensions.feeds.spooled import SpooledFeed, warn_of_undelivered
from dd_crawler.extensions.feeds.stream import StreamFeed
from dd_crawler.extensions.feeds.urls import password_of, public, scrubbed
from dd_crawler.options.output import OutputOptions
from dd_crawler.worker.services import Services

# The first three are named in users' settings.
__all__ = ["CsvExporter", "FileStorage", "JsonLinesExporter", "CheckedExporter", "Feeds"]  # noqa: RUF022

logger = logging.getLogger("dd_crawler")
_REPLACEMENTS = {
    FileFeedStorage: FileStorage,
    exporters.JsonLinesItemExporter: JsonLinesExporter,
    exporters.CsvItemExporter: CsvExporter,
    exporters.XmlItemExporter: XmlExporter,
}


class CheckedExporter(FeedExporter):
    """Refuses a feed that cannot be used in one line, where Scrapy would log its password."""

    def _load_components(self, setting_prefix: str) -> dict[str, Any]:
        """`-s FEED_EXPORTERS=...` adds to ours, where Scrapy would replace them."""
        loaded = super()._load_components(setting_prefix)
        if setting_prefix == "FEED_STORAGES":
            loaded.setdefault("gzip", FileStorage)
        return {name: _REPLACEMENTS.get(kind, kind) for name, kind in loaded.items()}

    def _settings_are_valid(self) -> bool:
        return True  # checked with each storage

    def _storage_supported(self, uri: str, feed_options: dict[str, Any]) -> bool:
        shown = public(uri)
        if set(password_of(uri)) & set("/?#[]"):
            raise UserError(f"The password for {shown} has one of / ? # [ ]: write them as %XX")
        if feed_options["format"] not in self.exporters:
            raise UserError(f"The output {shown} has no known format: end its name with .jl")
        if feed_options["batch_item_count"] and "%(batch_" not in uri:
            raise UserError(f"The batches of {shown} need names: put %(batch_id)d into it")
        if uri.startswith("gzip:") and "://" in uri:
            raise UserError(f"The output {shown} is no local file: compress it with postprocessing")
        try:
            if (scheme := urlsplit(uri).scheme) not in self.storages:
                raise NotConfigured(f"there is no storage for {scheme}:")
            if scheme == "s3":
                extras.require("s3")
                logging.getLogger("botocore").setLevel(
                    logging.WARNING
                )  # its debug lines show tokens
            self._get_storage(uri, feed_options | {"mode": None, "overwrite": None})
        except UserError:
            raise
        except Exception as error:
            cause = scrubbed(str(error) or type(error).__name__, uri)
            raise UserError(f"The output {shown} cannot be used ({cause}): check -o") from None
        return True


class Feeds:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._feeds: list[Feed[Any]] = []
        self._stock = stock = crawler.get_extension(FeedExporter)
        if stock:
            crawler.signals.disconnect(stock.open_spider, signals.spider_opened)
            crawler.signals.disconnect(stock._on_engine_started, signals.engine_started)
            crawler.signals.disconnect(stock.item_scraped, signals.item_scraped)

    async def open(self, services: Services) -> None:
        crawler, self._services = self._crawler, services
        if (stock := self._stock) is None:
            if crawler.settings.getdict("FEEDS"):
                raise UserError("The output cannot be used: give -o FILE.jl or -o gzip:FILE.jl")
            return
        self._feeds = [_feed_for(stock, template, services) for template in stock.feeds]
        services.outputs.extend(self._feeds)
        for feed in self._feeds:
            await feed.start()

    async def export(self, item: Any) -> None:
        for feed in self._feeds:
            await feed.export(item)

    async def close(self, *, is_finished: bool) -> None:
        for feed in self._feeds:
            try:
                await feed.close(is_finished=is_finished)
            except UserError as error:
                self._services.shutdown.record_error(error)
        if is_finished and not self._services.shutdown.error:
            spooled = [feed for feed in self._feeds if isinstance(feed, SpooledFeed)]
            await warn_of_undelivered(self._services, spooled)

    def check_for_output(self) -> None:
        """Raises UserError if the pages of our own spiders would go nowhere."""
        settings, options = self._crawler.settings, self._services.options(OutputOptions)
        if self._feeds or options.warc_file or settings.getwithbase("ITEM_PIPELINES"):
            return
        if (
            not self._services.has_our_downloader
        ):  # a spider of another project stores what it likes
            return
        own_code = [
            path
            for name in ("EXTENSIONS", "SPIDER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES")
            for path in (*settings.getdict(name), type(self._crawler.spider).__module__)
            if not str(path).startswith(("dd_crawler.", "scrapy."))
        ]
        if not (own_code or options.response_log_file or settings["FILES_STORE"]):
            raise UserError(
                "The pages would be fetched and stored nowhere: give -o items.jl, or "
                "-o /dev/null:jl to discard them"
            )
        logger.warning("There is no -o, so this worker writes no items for the pages it takes")


def _feed_for(stock: FeedExporter, template: str, services: Services) -> Feed[Any]:
    options = stock.feeds[template]
    storage: type = stock.storages.get(urlsplit(template).scheme, FileStorage)
    is_file = storage in (FileStorage, FileFeedStorage)
    if storage is StdoutFeedStorage or (is_file and _is_stream(template)):
        return StreamFeed(stock, template, services)
    if is_file and can_append(options, stock.exporters[options["format"]]):
        return LocalFeed(stock, template, services)
    return SpooledFeed(stock, template, services, storage)


def _is_stream(uri: str) -> bool:
    with suppress(OSError):
        mode = path_of(uri).stat().st_mode
        return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
    return False
