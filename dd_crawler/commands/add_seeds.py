import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Add seeds to a crawl, running or not.

    Each is a URL, a host or a seed file; `-` reads standard input.
    """

    usage = "[crawl] <URL or file>... [options]"
    takes_arguments = True

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.seeding import queue_urls
        from dd_crawler.records import Role
        from dd_crawler.scope.seed_arguments import seeds_in

        if not args:
            raise UserError("There are no seeds: give URLs, or files that list them")
        added = await queue_urls(crawl, seeds_in(args), Role.SEED)
        print(f"Crawl {crawl.name!r}: {added['summary']}")
