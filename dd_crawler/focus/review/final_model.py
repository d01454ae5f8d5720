"""The model that a crawl's output folder keeps, by which `export` scores pages with no Redis."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dd_crawler.errors import Contained, UserError
from dd_crawler.export.runs import MODEL_FILE, read_runs
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.arguments import load_link_model
from dd_crawler.focus.model.changes import features_of_pages, final_scores
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.storage import store
from dd_crawler.focus.review.scoring import label_name
from dd_crawler.focus.review.topic import load_embedder
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import OUTPUT_KEY


def save_model(model: FocusModel, folder: Path) -> None:
    store(model).save(folder / MODEL_FILE)


async def folder_of(crawl: Crawl) -> Path | None:
    """The folder of the crawl's latest run, if this machine has it and it still holds the crawl."""
    named = await RedisKeyValueStore(crawl).get(OUTPUT_KEY)
    with suppress(OSError, UserError):
        if named and (runs := read_runs(folder := Path(os.fsdecode(named)))):
            return folder if runs[-1].get("crawl_id") == crawl.id else None
    return None


def embedding_model_of(folder: Path | None) -> str:
    """The EMBEDDING_MODEL of a folder's latest run."""
    runs = read_runs(folder) if folder else []
    return str(runs[-1]["settings"].get("EMBEDDING_MODEL", "")) if runs else ""


@dataclass(frozen=True)
class FinalScorer:
    """Small enough to send to another process, which loads the model once."""

    path: Path
    embedding_model: str

    def site_labels(self) -> dict[str, str]:
        labels = _load(self)[0].labels.sites
        return {site: str(label_name(is_wanted)) for site, is_wanted in labels.items()}

    def __call__(self, url: str, html: str, crawl_score: float | None) -> float | None:
        """`crawl_score` is the classifier's if the crawl has one. It stays if there is no other."""
        model, embedder = _load(self)
        with suppress(Exception), Contained():  # one page must not end an export
            batch = features_of_pages(model, [Page(url, html)], embedder)
            batch[0].score = crawl_score if model.spec.has_classifier else None
            score = final_scores(model, batch)[0]
            return crawl_score if score is None else score
        return crawl_score


def final_scorer(path: Path, embedding_model: str) -> FinalScorer:
    """Fails now if the model cannot be used."""
    scorer = FinalScorer(path, embedding_model or embedding_model_of(path.parent))
    try:
        _load(scorer)
    except UserError as error:
        raise UserError(f"{error}; or export with --crawl-scores") from None
    return scorer


@cache
def _load(scorer: FinalScorer) -> tuple[FocusModel, Embedder | None]:
    model = load_link_model(str(scorer.path))
    if not model.spec.description:
        return model, None
    embedder = load_embedder(scorer.embedding_model)
    model.spec.description.require(embedder)
    return model, embedder
