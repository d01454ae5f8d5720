"""Correcting a finished crawl as a user would, with the corpus's labels for answers."""

from benchmarks.harvest.webs import Pages, Topic
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.changes import features_of_pages, final_scores, label_page
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.review.ordering import least_sure

ANSWERS = 30


def scores_after_answers(
    model: FocusModel, urls: list[str], pages: Pages, topic: Topic
) -> dict[str, float | None]:
    """Each page's score, once those that the model is least sure of have been labelled."""
    known = set(pages.urls)
    parsed = [Page(url, pages.html_of(url)) for url in urls if url in known]
    batch = features_of_pages(model, parsed, Embedder.load())
    for answer in range(ANSWERS + 1):
        for page in batch:
            page.score = None
        final_scores(model, batch)
        if answer < ANSWERS:
            asked = least_sure(batch, model.labels.pages, 0.5)[0]
            model.learn([label_page(model, asked, asked.page.url in topic.relevant)])
    return {page.page.url: page.score for page in batch}
