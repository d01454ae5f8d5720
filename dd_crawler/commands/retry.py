import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import OnCrawl

if TYPE_CHECKING:
    from dd_crawler.frontier.connection import Connection


class Command(OnCrawl, ScrapyCommand):
    """Queue a crawl's failed URLs again."""

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        from dd_crawler.frontier.codec import FAILED_SHELF
        from dd_crawler.frontier.crawl import Crawl

        crawl = await Crawl.find(connection, name)
        count = await crawl.requeue(FAILED_SHELF, keep_items=True)
        print(
            f"Queued {count} failed URLs again; running workers, or the next run, will fetch them"
        )
