"""The updates by which a user corrects a crawl, and scoring pages outside one."""

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.description import Description
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.evidence import slot_of
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, log_odds
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import embed_pages, updates_of
from dd_crawler.focus.model.updates import NEW_TOPIC, PAGE_LABEL, SITE_LABEL, ModelUpdate
from dd_crawler.urls import fingerprint

_LABELLED_WORDS = 1500


def features_of_pages(
    model: FocusModel, pages: list[Page], embedder: Embedder | None
) -> list[PageFeatures]:
    """`embedder` is needed if the model has a description."""
    batch = [PageFeatures(page, ()) for page in pages]
    for page in batch:
        page.fingerprint = fingerprint(page.page.url)
    if model.spec.description:
        assert embedder
        model.spec.description.require(embedder)
        embed_pages(embedder, batch)
    return batch


def final_scores(
    model: FocusModel, batch: list[PageFeatures], classifier: PageClassifier | None = None
) -> list[float | None]:
    """Each page's score by the model as it stands, with the user's labels. It learns nothing.

    If the crawl has a classifier, give it, or first set each page's `score` to the classifier's.
    """
    updates_of(model, classifier, batch)
    return [page.score for page in batch]


def label_page(model: FocusModel, page: PageFeatures, is_wanted: bool | None) -> ModelUpdate:
    """None takes a label back. With a classifier, first set the page's `score` to its score."""
    update = ModelUpdate(0, change=[PAGE_LABEL, page.key, slot_of(page.page.url), is_wanted])
    if is_wanted is None:
        return update
    update.add_words(page.stems[:_LABELLED_WORDS], page.embedding)
    if model.spec.has_classifier:
        update.prior = 0 if page.score is None else float(log_odds(page.score))
    else:
        keywords = model.relevance.keywords
        update.prior = keywords.match(page)[0] if keywords else -MAX_LOG_ODDS
    return update


def label_site(site: str, is_wanted: bool | None) -> ModelUpdate:
    """`site` is as `urls.site_of` gives it. None takes a label back."""
    return ModelUpdate(0, change=[SITE_LABEL, site, is_wanted])


def change_topic(
    model: FocusModel, keywords: list[str], description: Description | None
) -> ModelUpdate:
    """Both replace the crawl's own, so give again the one that is to stay."""
    spec = model.spec
    if keywords and spec.has_classifier:
        raise UserError("This crawl's page_clf scores pages by itself: give a topic, not keywords")
    old = spec.description
    if old and description and description.model_checksum != old.model_checksum:
        raise UserError(f"This crawl embeds with {old.model_name}: set EMBEDDING_MODEL to it")
    has_rest = spec.has_classifier or spec.from_seeds or any(spec.examples.values())
    if not (description or has_rest or any(keyword[0] != "-" for keyword in keywords)):
        raise UserError("That would leave nothing that is wanted: give a topic or keywords")
    return ModelUpdate(0, change=[NEW_TOPIC, keywords, description and description.to_stored()])
