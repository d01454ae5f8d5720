import argparse
import sys
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Plain
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.service.scrape.result import Scraped


class Command(Plain, ScrapyCommand):
    """Fetch one page as a crawl would, and print its item, text or links.

    It needs no Redis.
    """

    usage = "<url> [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        shown = parser.add_mutually_exclusive_group()
        shown.add_argument("--text", action="store_true", help="print the page's text")
        shown.add_argument("--links", action="store_true", help="print its links, one on each line")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        import orjson
        import uvloop
        from scrapy.utils.log import configure_logging

        from dd_crawler.scope.seeds import seed_url

        if len(args) != 1:
            raise UserError("Give one URL, as in: dd-crawler scrape https://example.org")
        try:
            url = seed_url(args[0])
        except ValueError as problem:
            raise UserError(f"Cannot scrape that URL: {problem}") from None
        configure_logging(self.settings)
        scraped = uvloop.run(self._scrape(url))
        if not scraped.page:
            raise UserError(scraped.problem)
        if opts.text:
            lines = [scraped.page.text.encode()]
        elif opts.links:
            lines = [link.encode() for link in scraped.page.links]
        else:
            lines = [orjson.dumps(scraped.item)]
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)

    async def _scrape(self, url: str) -> "Scraped":
        from dd_crawler.service.scrape.scraper import Scraper

        assert self.settings
        async with Scraper(self.settings) as scraper:
            return await scraper.scrape(url, as_seed=True)
