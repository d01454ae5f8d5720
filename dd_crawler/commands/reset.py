import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import OnCrawl
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.connection import Connection


class Command(OnCrawl, ScrapyCommand):
    """Clear one crawl from Redis, so that it can start over.

    Other crawls, other keys and output files are left alone.
    """

    usage = "<crawl> [options]"
    needs_name = True

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--force", action="store_true", help="even if workers are running")

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        from dd_crawler.frontier.crawl import Crawl, delete_crawl
        from dd_crawler.frontier.overview import overview_of

        try:
            workers = (await overview_of(await Crawl.find(connection, name))).workers
        except UserError:  # what is left of a damaged crawl is cleared all the same
            workers = {}
        if workers and not opts.force:
            raise UserError(
                f"Crawl {name!r} has {len(workers)} live workers: stop them, or add --force"
            )
        deleted = await delete_crawl(connection, name)
        print(
            f"Cleared crawl {name!r} ({deleted} keys)"
            if deleted
            else f"There is no crawl {name!r} to clear"
        )
