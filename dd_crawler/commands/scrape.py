import argparse
import os
import sys
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.scraping.scraper import Scraper


class Command(CommandMixin, ScrapyCommand):
    """Fetch one page as a crawl would, and print its item, main content or links.

    It needs no Redis.
    """

    usage = "<url> [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        shown = parser.add_mutually_exclusive_group()
        shown.add_argument("--text", action="store_true", help="print its main content")
        shown.add_argument("--markdown", action="store_true", help="print that as Markdown")
        shown.add_argument("--links", action="store_true", help="print its links, one on each line")
        parser.add_argument(
            "--render", metavar="HOW", help="auto, http, browser or a back end (auto)"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        import uvloop

        from dd_crawler.scraping.request import url_to_scrape

        if len(args) != 1:
            raise UserError("Give one URL, as in: dd-crawler scrape https://example.org")
        url = url_to_scrape(args[0])
        self.configure(opts)
        lines = uvloop.run(self._scrape(url, opts))
        try:
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
            sys.stdout.flush()
        except BrokenPipeError:  # `head` has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def configure(self, opts: argparse.Namespace) -> None:
        from scrapy.utils.log import configure_logging

        assert self.settings
        if unused := [name for name in ("WARC_FILE", "FILES_STORE") if self.settings.get(name)]:
            raise UserError(f"scrape does not write {unused[0]}: use `run` with --max-pages 1")
        if opts.render:
            self.settings.set("RENDER", opts.render, "cmdline")
        configure_logging(self.settings)

    async def _scrape(self, url: str, opts: argparse.Namespace) -> list[bytes]:
        from dd_crawler.scraping.scraper import Scraper

        assert self.settings
        async with Scraper(self.settings) as scraper:
            return await self.lines_of(scraper, url, opts)

    async def lines_of(self, scraper: "Scraper", url: str, opts: argparse.Namespace) -> list[bytes]:
        import orjson
        from scrapy.utils.serialize import ScrapyJSONEncoder

        from dd_crawler.extract.content.pages import content_of

        scraped = await scraper.scrape(url, as_seed=True)
        if not scraped.page:
            raise UserError(scraped.problem)
        if opts.text or opts.markdown:
            content = await content_of(scraped.page, with_markdown=opts.markdown)
            return [(content.markdown if opts.markdown else content.text).encode()]
        if opts.links:
            return [link.encode() for link in scraped.page.links]
        if (item := await scraper.as_stored(scraped.item)) is None:
            raise UserError(f"A pipeline dropped the item of {scraped.url}")
        return [orjson.dumps(item, default=ScrapyJSONEncoder().default)]
