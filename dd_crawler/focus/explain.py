"""`explain`: one page's score and its links', with the reasons."""

import asyncio
from collections.abc import Iterator

from scrapy.settings import Settings

from dd_crawler.focus.fetching import FetchPage
from dd_crawler.focus.model.arguments import FocusConfig
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.keywords import unmatched_warning
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import score_pages
from dd_crawler.focus.model.reasons import ExplainedLink, explain_links, strongest_words
from dd_crawler.focus.options import FocusOptions
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.reports.wording import printable
from dd_crawler.scope.links import LinkFilter
from dd_crawler.urls import fingerprint

_WORDS = 10
_REASONS = 3


async def explain(
    url: str, config: FocusConfig, settings: Settings, most: int, fetch: FetchPage
) -> list[str]:
    """Gives the lines to show."""
    model = config.model
    model.languages.chosen = FocusOptions.read(settings).focus_languages
    urls = [url, *config.examples.urls]
    page, *examples = await asyncio.gather(*map(fetch, urls))
    for asked, example in zip(urls[1:], examples, strict=True):
        features = PageFeatures(example, ())
        features.fingerprint = fingerprint(asked)
        model.learn(score_pages(model, None, [features], config.embedder))
    refusal_of = LinkFilter(ScopeOptions.read(settings), reaches_onions=True).refusal
    features = PageFeatures(page, [link for link in page.links if not refusal_of(link)])
    model.learn(score_pages(model, config.classifier, [features], config.embedder))

    lines = [page.url, _score_line(features, CrawlOptions.read(settings).page_relevancy_threshold)]
    lines += _by_description(model, features)
    if unmatched := [model.spec.keywords[n] for n in sorted(model.unmatched)]:
        lines.append(
            f"  {unmatched_warning(unmatched, max(1, model.pages_learnt - model.unmatched_since))}"
        )
    for title, words in zip(
        ("for", "against"), strongest_words(model, features, _WORDS), strict=True
    ):
        lines += [f"  words {title}: {', '.join(words)}"] if words else []
    links = explain_links(model, features, _REASONS, config.embedder)
    best = min(most, (len(links) + 1) // 2)
    lines += _listing(f"Best links, of {len(links)}", links[:best])
    lines += _listing("Worst links", links[best:][-most:])
    return [printable(line) for line in lines]


def _score_line(features: PageFeatures, threshold: float) -> str:
    if features.score is None:
        return "No page score: give topic, page_clf, keywords or examples with text for one"
    word = "relevant" if features.score >= threshold else "not relevant"
    return f"Page score {features.score:.2f}: {word} (the threshold is {threshold:g})"


def _by_description(model: FocusModel, page: PageFeatures) -> Iterator[str]:
    if (description := model.spec.description) and page.embedding is not None:
        wanted, *unwanted = (page.embedding @ vector for vector in description.vectors)
        needed = model.relevance.threshold[0]
        yield f"  similarity to the topic: {wanted:.2f} (it counts for the page from {needed:.2f})"
        yield from (f"  similarity to what is not wanted: {value:.2f}" for value in unwanted)


def _listing(title: str, links: list[ExplainedLink]) -> Iterator[str]:
    yield from ("", title) if links else ()
    for link in links:
        yield f'  {link.score:5.2f}  {link.url}  "{link.anchor[:50]}"'
        if link.reasons:
            yield f"         {', '.join(f'{name} {push:+.2f}' for name, push in link.reasons)}"
