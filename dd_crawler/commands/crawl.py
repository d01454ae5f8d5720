import argparse
import asyncio
import contextlib
import gc
import resource
import sys
from typing import Any

from scrapy.commands import crawl
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.exceptions import UsageError
from scrapy.utils.misc import load_object

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.extensions.logs import stop_if_unwritable
from dd_crawler.worker.runtime import runtime_of

_OPEN_FILES = 65536
_GZIP = "scrapy.extensions.postprocessing.GzipPlugin"


class Command(CommandMixin, crawl.Command):
    """Run one worker of a crawl: dd_crawler (breadth-first) or deepdeep (focused).

    Give the first worker -a seeds=FILE; others join without.
    """

    requires_crawler_process = True
    usage = "<spider> [options]"

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        packed = set()  # remote outputs that are to be gzipped
        for outputs in (opts.output, opts.overwrite_output):
            for index, output in enumerate(outputs or ()):
                name = output.removeprefix("gzip:").removesuffix(".gz")
                if name != output and "://" in name:
                    packed.add(name)
                    outputs[index] = name
                elif name != output:
                    outputs[index] = f"gzip:{name}"
        try:
            super().process_options(args, opts)
        except UsageError as error:
            if str(error).startswith("Unrecognized output"):  # it may quote a part of a password
                sys.exit(
                    "Error: An output has no known format: end it with .jl, .json, .csv or .xml"
                )
            sys.exit(f"Error: {error}")
        if packed:
            assert self.settings
            feeds = self.settings["FEEDS"]
            for uri in [
                uri for uri in feeds if {uri, f"{uri}:{feeds[uri].get('format')}"} & packed
            ]:
                feeds.set(f"{uri}.gz", {**feeds[uri], "postprocessing": [_GZIP]}, "cmdline")
                del feeds[uri]

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.scheduler import Scheduler

        process = self.crawler_process
        if not isinstance(process, AsyncCrawlerProcess):
            raise UserError("dd-crawler runs on asyncio: leave TWISTED_REACTOR unset")
        # Scrapy makes `issubclass` true of any scheduler.
        if Scheduler not in load_object(process.settings["SCHEDULER"]).__mro__:
            raise UserError("These spiders need our scheduler: leave SCHEDULER unset")
        spiders = process.spider_loader.list()
        if len(args) != 1 or args[0] not in spiders:
            raise UserError(f"Name one spider to run: {' or '.join(sorted(spiders))}")
        crawler = process.create_crawler(args[0])
        run_crawler(process, crawler, **opts.spargs)
        self.exitcode = int(bool(crawler.stats.get_value("finish_reason_error")))


def run_crawler(process: AsyncCrawlerProcess, crawler: Crawler, **arguments: Any) -> None:
    """Run a crawler to its end, and raise the UserError that stopped it, if one did."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
    gc.set_threshold(50_000, 20, 20)  # nearly all of a page's objects are freed by their counts
    stop_if_unwritable(crawler)
    task: asyncio.Task[None] = process.crawl(crawler, **arguments)
    process.start()
    if task.done() and not task.cancelled():
        task.result()
    if error := runtime_of(crawler).shutdown.error:
        raise error
