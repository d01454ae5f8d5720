import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """List the URLs that a crawl has not stored, each with its reason.

    By default, those that failed, that a limit held back, or that are still queued. A line has
    the URL, a tab and the reason. Where the crawl kept only the page that has the links, the line
    has that page, and `links/` before the reason.
    """

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--reason",
            action="append",
            default=[],
            help="only this reason, such as failed, http_404, too_deep or queued; may be repeated",
        )
        parser.add_argument(
            "--all", action="store_true", help="also what the crawl's rules left out"
        )

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.listing import QUEUED, absent_urls
        from dd_crawler.frontier.overview import overview_of
        from dd_crawler.frontier.reasons import REASONS, reason_named
        from dd_crawler.reports.wording import printable

        def names_of(reason: str) -> set[str]:
            return {reason, *reason.split("/", 1)}

        present = {QUEUED, *(await overview_of(crawl)).missing}
        for name in set(opts.reason).difference(REASONS, *map(names_of, present)):
            choices = ", ".join(sorted(reason.removeprefix("failed/") for reason in present))
            raise UserError(f"There is no reason {name!r}: this crawl has {choices}")
        if opts.reason:
            wanted = {reason for reason in present if names_of(reason) & set(opts.reason)}
        else:
            wanted = {reason for reason in present if opts.all or not reason_named(reason).is_rule}
        kinds = {reason.partition("/")[0] for reason in wanted}
        async for reason, url, is_linking_page in absent_urls(crawl, kinds.__contains__):
            if reason in wanted:
                print(url, "links/" * is_linking_page + printable(reason), sep="\t")
