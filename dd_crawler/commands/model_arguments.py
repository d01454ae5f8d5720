"""What `train` and `explain` share: the `deepdeep` spider's arguments, and fetching pages."""

import argparse
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from scrapy.settings import Settings

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.options import MODEL_ARGUMENTS

if TYPE_CHECKING:
    from dd_crawler.focus.fetching import FetchPage


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-a",
        dest="model",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"as for the deepdeep spider: {', '.join(MODEL_ARGUMENTS)}",
    )
    for name in ("topic", "not_topic"):
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            dest="model",
            action="append",
            type=f"{name}={{}}".format,
            metavar="SENTENCE",
            help=f"the same as -a {name}=SENTENCE",
        )
    parser.add_argument(
        "--crawl", metavar="NAME", help="take the model of this crawl in Redis, such as deepdeep"
    )


def model_arguments(opts: argparse.Namespace) -> dict[str, str]:
    given = {name: value for name, _, value in (pair.partition("=") for pair in opts.model)}
    for name, value in given.items():
        if name not in MODEL_ARGUMENTS or not value:
            raise UserError(
                f"Cannot use -a {name}: give NAME=VALUE, with one of {', '.join(MODEL_ARGUMENTS)}"
            )
        if opts.crawl and name not in ("page_clf", "classifier_input"):
            raise UserError(f"--crawl brings its own topic and link model: leave out -a {name}")
    return given


@asynccontextmanager
async def page_fetcher(settings: Settings, **options: Any) -> AsyncIterator["FetchPage"]:
    from dd_crawler.scraping.scraper import Scraper

    async with Scraper(settings, **options) as scraper:

        async def fetch(url: str) -> Page:
            scraped = await scraper.scrape(url, as_seed=True)
            if not scraped.page:
                raise UserError(scraped.problem)
            return scraped.page

        yield fetch
