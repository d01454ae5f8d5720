"""`train pages`: a page classifier from labelled pages."""

import asyncio
import sys
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.focus.fetching import FetchPage
from dd_crawler.focus.model.fitting import TrainingSet
from dd_crawler.focus.training.labelled import Labelled, read_labelled

_FETCHES_AT_ONCE = 100


async def train_pages(
    sources: list[Path], wanted: set[str], output: Path, threshold: float, fetch: FetchPage
) -> list[str]:
    """Gives the lines to show."""
    pages, unfetched = TrainingSet(), []
    for source in sources:
        for page in read_labelled(source, wanted):
            if page.url:
                unfetched.append(page)
            else:
                pages.add(page.text, page.is_wanted)
    await _fetch_all(unfetched, pages, fetch)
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


async def _fetch_all(unfetched: list[Labelled], pages: TrainingSet, fetch: FetchPage) -> None:
    remaining = iter(unfetched)

    async def fetch_some() -> None:
        for labelled in remaining:
            try:
                pages.add((await fetch(labelled.url)).text, labelled.is_wanted)
            except UserError as problem:
                print(f"Skipped: {problem}", file=sys.stderr)

    await asyncio.gather(*(fetch_some() for _ in range(_FETCHES_AT_ONCE)))
