import argparse
import math
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl
    from dd_crawler.scope.bans import Ban

# Longer than the second in which workers hear of a ban, as they must refuse what the purge leaves.
PURGE_SECONDS = 3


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
        parser.add_argument(
            "--wait",
            action="store_true",
            help=f"purge the whole queue, even if that takes over {PURGE_SECONDS} seconds",
        )

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.steering import ban_of, lift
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
                await _impose(crawl, ban, math.inf if opts.wait else PURGE_SECONDS)


async def _impose(crawl: "Crawl", ban: "Ban", seconds: float) -> None:
    from dd_crawler.control.steering import impose

    done = await impose(crawl, ban, seconds)
    print(f"Banned {ban.name} from crawl {crawl.name!r}; queued URLs purged: {done['purged']:,}")
    if "is_partial" in done:
        print(
            f"The queue is too long to read in {seconds} seconds. Banned URLs that are still in it "
            "are not fetched, but count as queued until their turn: to purge them now, add --wait"
        )
