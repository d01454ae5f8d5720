"""`explain`: one page's score and its links', with the reasons."""

import asyncio
from collections.abc import Iterator

from scrapy.settings import Settings

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.reports.wording import printable
from dd_crawler.scope.links import LinkFilter
from dd_crawler.scoring.arguments import Wishes
from dd_crawler.scoring.judge import judge
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.reasons import ExplainedLink, explain_links, telling_words
from dd_crawler.service.scrape.scraper import Scraper
from dd_crawler.urls import fingerprint

_WORDS = 10
_REASONS = 3


async def explain(url: str, wishes: Wishes, settings: Settings, most: int) -> list[str]:
    """Gives the lines to show."""
    focus = wishes.focus
    async with Scraper(settings) as scraper:
        urls = [url, *wishes.examples.urls]
        page, *examples = await asyncio.gather(*(_fetch(scraper, one) for one in urls))
    for asked, example in zip(urls[1:], examples, strict=True):
        reading = Reading(example, ())
        reading.fingerprint = fingerprint(asked)
        focus.learn(judge(focus, None, [reading]))
    refusal_of = LinkFilter(ScopeOptions.read(settings), reaches_onions=True).refusal
    reading = Reading(page, [link for link in page.links if not refusal_of(link)])
    focus.learn(judge(focus, wishes.classifier, [reading]))

    lines = [page.url, _verdict(reading, CrawlOptions.read(settings).page_relevancy_threshold)]
    for title, words in zip(("for", "against"), telling_words(focus, reading, _WORDS), strict=True):
        lines += [f"  words {title}: {', '.join(words)}"] if words else []
    links = explain_links(focus, reading, _REASONS)
    best = min(most, (len(links) + 1) // 2)
    lines += _listing(f"Best links, of {len(links)}", links[:best])
    lines += _listing("Worst links", links[best:][-most:])
    return [printable(line) for line in lines]


async def _fetch(scraper: Scraper, url: str) -> Page:
    scraped = await scraper.scrape(url, as_seed=True)
    if not scraped.page:
        raise UserError(scraped.problem)
    return scraped.page


def _verdict(reading: Reading, threshold: float) -> str:
    if reading.score is None:
        return "No page score: give page_clf, keywords or examples with text for one"
    word = "relevant" if reading.score >= threshold else "not relevant"
    return f"Page score {reading.score:.2f}: {word} (the threshold is {threshold:g})"


def _listing(title: str, links: list[ExplainedLink]) -> Iterator[str]:
    yield from ("", title) if links else ()
    for link in links:
        yield f'  {link.score:5.2f}  {link.url}  "{link.anchor[:50]}"'
        if link.reasons:
            yield f"         {', '.join(f'{name} {push:+.2f}' for name, push in link.reasons)}"
