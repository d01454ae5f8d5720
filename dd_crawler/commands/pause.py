import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Pause a crawl: requests in flight finish, and its workers wait for `resume`."""

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.steering import set_paused

        await set_paused(crawl, True)
        print(f"Paused crawl {crawl.name!r}; `dd-crawler resume` lets it go on")
