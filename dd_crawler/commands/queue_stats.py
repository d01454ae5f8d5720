import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Show a crawl's figures, its queues, and what it lacks."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-o", "--output", metavar="FILE", help="also write JSON, with every site"
        )
        parser.add_argument("--top", type=int, default=10, metavar="N", help="sites to print (10)")

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.status import crawl_status
        from dd_crawler.reports.status_text import status_lines

        top = max(opts.top, 1)
        stats = await crawl_status(crawl, None if opts.output else top)
        print(*status_lines(stats, top), sep="\n")
        if opts.output:
            path = Path(opts.output)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(orjson.dumps(stats, option=orjson.OPT_APPEND_NEWLINE))
            except OSError as error:
                raise UserError(
                    f"Cannot write {path} ({error.strerror}): choose another path"
                ) from None
