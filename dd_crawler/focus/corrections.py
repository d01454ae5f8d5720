"""Sending a user's corrections to a crawl, whether or not it is running."""

from dd_crawler.errors import UserError
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.options import TRAP_PENALTY, FocusOptions
from dd_crawler.focus.rescoring import by_model, rescore_all
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.crawl import CrawlOptions


async def open_model(crawl: Crawl) -> SharedModel:
    """The crawl's model, up to date. `exchange([])` brings it up to date again."""
    shared = await SharedModel.find(crawl)
    if not shared:
        raise UserError(
            f"Crawl {crawl.name!r} has no link model: only the deepdeep spider makes one"
        )
    await shared.exchange([])
    return shared


async def send_changes(shared: SharedModel, changes: list[ModelUpdate]) -> None:
    """Takes updates from model/changes.py. Every worker applies them before its next batch."""
    if not shared.model.spec.learns_topic:
        raise UserError("This crawl uses its clf as it stands: start one with -a learn=1")
    await shared.exchange(changes)


async def rerank_queue(crawl: Crawl, shared: SharedModel) -> None:
    """Scores the whole queue by the model. The best URLs are done within milliseconds."""
    settings = await crawl.shared_settings()
    multiplier = CrawlOptions.read(settings).dd_priority_multiplier
    shared.model.languages.chosen = FocusOptions.read(settings).focus_languages
    await rescore_all(crawl, by_model(shared.model, multiplier), int(TRAP_PENALTY * multiplier))
