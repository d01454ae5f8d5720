import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Queue a crawl's missing URLs again.

    By default, those that failed, were taken for a trap, or found the queue or Redis full.
    """

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--reason",
            action="append",
            default=[],
            help="only the URLs that are missing for this reason, as the crawl's ending names it; "
            "may be repeated",
        )

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.held import retry
        from dd_crawler.frontier.overview import overview_of
        from dd_crawler.frontier.reasons import REASONS
        from dd_crawler.reports.wording import counted

        present = {reason.partition("/")[0] for reason in (await overview_of(crawl)).missing}
        for reason in opts.reason:
            if reason not in present and reason not in REASONS:
                choices = ", ".join(sorted(present)) or "none"
                raise UserError(f"There is no reason {reason!r}: this crawl has {choices}")
        count, had_room = await retry(crawl, opts.reason)
        urls = counted(count, "URL")
        if not had_room:
            raise UserError(
                f"Queued {urls}, and Redis has no memory for more: raise its maxmemory, or let the "
                "crawl go on, and retry again"
            )
        print(f"Queued {urls} again; running workers, or the next run, will fetch them")
