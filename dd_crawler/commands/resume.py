import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Let a paused crawl go on."""

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.overview import overview_of
        from dd_crawler.frontier.steering import set_paused

        await set_paused(crawl, False)
        is_idle = not (await overview_of(crawl)).workers
        advice = "; it has no workers, so run the command that started it" if is_idle else ""
        print(f"Resumed crawl {crawl.name!r}{advice}")
