"""`train pages`: a page classifier from labelled pages."""

import asyncio
import sys
from pathlib import Path

from scrapy.settings import Settings

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.scoring.fitting import TrainingSet
from dd_crawler.service.training.labelled import Labelled, read_labelled

_FETCHES_AT_ONCE = 100


async def train_pages(
    sources: list[Path], wanted: set[str], output: Path, settings: Settings
) -> list[str]:
    """Gives the lines to show."""
    threshold = CrawlOptions.read(settings).page_relevancy_threshold
    pages, unfetched = TrainingSet(), []
    for source in sources:
        for page in read_labelled(source, wanted):
            if page.url:
                unfetched.append(page)
            else:
                pages.add(page.text, page.is_wanted)
    if unfetched:
        await _fetch(unfetched, pages, settings)
    model, quality = pages.fit(threshold)
    model.store().save(output)
    count = sum(pages.labels)
    left_out = f" ({pages.left_out} copies or empty pages left out)" if pages.left_out else ""
    return [
        f"Trained on {count} wanted pages and {len(pages.labels) - count} others{left_out}",
        f"Precision {quality.precision:.2f} and recall {quality.recall:.2f} at a score of "
        f"{threshold:g}, by {quality.folds}-fold cross-validation",
        f"Saved {output}: use it with -a page_clf={output}",
    ]


async def _fetch(unfetched: list[Labelled], pages: TrainingSet, settings: Settings) -> None:
    from dd_crawler.service.scrape.scraper import Scraper

    remaining = iter(unfetched)

    async def fetch_some(scraper: Scraper) -> None:
        for labelled in remaining:
            scraped = await scraper.scrape(labelled.url, as_seed=True)
            if scraped.page:
                pages.add(scraped.page.text, labelled.is_wanted)
            else:
                print(f"Skipped: {scraped.problem}", file=sys.stderr)

    # Many of the URLs may be on one site, and each must wait for all that are ahead of it.
    async with Scraper(settings, patience=600) as scraper:
        await asyncio.gather(*(fetch_some(scraper) for _ in range(_FETCHES_AT_ONCE)))
