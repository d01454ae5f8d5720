import argparse
import asyncio
import os

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions


class Command(CommandMixin, ScrapyCommand):
    """Serve the dashboard, the HTTP API and Prometheus metrics.

    It shows every crawl in Redis; one that is named here comes first.
    """

    usage = "[crawl] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--port", type=int, default=8080, metavar="N", help="0 takes any free one (8080)"
        )
        parser.add_argument(
            "--host",
            default="127.0.0.1",
            metavar="ADDRESS",
            help="any but loopback needs a token (127.0.0.1)",
        )
        parser.add_argument(
            "--token",
            metavar="SECRET",
            help="what callers must present; DD_CRAWLER_TOKEN keeps it out of the process list",
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.server.app import serve

        assert self.settings
        if len(args) > 1 or (args and args[0].isdigit()):
            raise UserError(f"Cannot use {args[-1]!r}: name at most one crawl, and use --port N")
        if not 0 <= opts.port <= 65535:
            raise UserError(f"--port cannot be {opts.port}: give 0 to 65535")
        self.check_settings()
        crawl = self.options(CrawlOptions).crawl_name or (args[0] if args else "")
        token = (opts.token or os.environ.get("DD_CRAWLER_TOKEN", "")).strip()

        def say(address: str) -> None:
            print(f"The dashboard is at {address} and Ctrl-C stops it", flush=True)

        asyncio.run(serve(self.settings, crawl, opts.host, opts.port, token, say))
