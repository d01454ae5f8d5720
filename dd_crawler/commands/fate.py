import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Say what became of URLs in a crawl, or what keeps them out of it."""

    usage = "[crawl] <URL>... [options]"
    takes_arguments = True

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--logs",
            type=Path,
            metavar="FOLDER",
            help="read reasons from its *.log.jl (default: the folder that `run` wrote)",
        )
        parser.add_argument("--json", action="store_true", help="print a JSON line for each URL")

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.fate import fate_of
        from dd_crawler.reports.logs import find_logs

        if not args:
            raise UserError("There is no URL: give the addresses to look up")
        if opts.logs and not find_logs(opts.logs):
            raise UserError(f"There is no *.log.jl in {opts.logs}: give the crawl's output folder")
        for url in args:
            fate = await fate_of(crawl, url, opts.logs)
            print(json.dumps(fate) if opts.json else f"{fate['url']}\n  {fate['summary']}")
