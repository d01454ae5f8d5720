import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Ban sites or URLs from a crawl, and purge them from its queue.

    `example.com` bans the whole site, `blog.example.com` that host and those below it, and
    `example.com/forum/` the URLs that start so. With no target, it lists the bans.
    """

    usage = "[crawl] [target]... [options]"
    takes_arguments = True

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--pattern", action="store_true", help="the targets are regular expressions for URLs"
        )
        parser.add_argument(
            "--lift", action="store_true", help="lift these bans; purged URLs can be found again"
        )

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.steering import ban_of, impose, lift
        from dd_crawler.frontier.steering import bans_of

        if not args and (opts.lift or opts.pattern):
            raise UserError("There is no target: give a site, a URL or a pattern")
        if not args:
            print(*await bans_of(crawl, 10**6) or [f"Crawl {crawl.name!r} has no bans"], sep="\n")
        elif opts.lift:
            for target in args:
                print(f"Lifted the ban on {(await lift(crawl, target, opts.pattern))['unbanned']}")
        else:
            for ban in [ban_of(target, opts.pattern) for target in args]:
                purged = (await impose(crawl, ban))["purged"]
                print(
                    f"Banned {ban.name} from crawl {crawl.name!r}; queued URLs purged: {purged:,}"
                )
