"""A focused run's model: changing its topic on resuming, and keeping it in the output folder."""

from dataclasses import replace

from dd_crawler.export.runs import MODEL_FILE
from dd_crawler.focus.corrections import rerank_queue
from dd_crawler.focus.model.arguments import load_link_model
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.options import TOPIC_WORDS, FocusOptions
from dd_crawler.focus.review.final_model import embedding_model_of, save_model
from dd_crawler.focus.review.topic import (
    set_topic,
    topic_in_words,
    topic_of,
    was_ever,
    with_keyword_file,
)
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.runner.history import Run
from dd_crawler.runner.plan import Plan


async def restore_model(plan: Plan, crawl: Crawl) -> None:
    """For a crawl that is rebuilt from its folder, so that its labels and topic hold."""
    if (path := plan.folder / MODEL_FILE).is_file():
        await SharedModel(crawl, load_link_model(str(path))).offer()


async def follow_topic(plan: Plan, crawl: Crawl, parent: Run) -> tuple[Plan, list[str]]:
    """Gives the crawl what is new in the plan's topic. Returns the plan for workers, and notices.

    What the last run was given too is not new, so the same command keeps a correction by `label`.
    """
    typed = {name: plan.arguments[name] for name in TOPIC_WORDS if name in plan.arguments}
    shared, notices = await SharedModel.find(crawl), []
    if shared and shared.model.spec.learns_topic:
        await shared.exchange([])
        before, given = shared.model.spec, with_keyword_file(typed)
        new = {
            name: text
            for name, text in given.items()
            if typed[name] != parent.arguments.get(name) or not was_ever(before, name, text)
        }
        model_name = FocusOptions.read(plan.settings).embedding_model
        if await set_topic(shared, new, model_name or embedding_model_of(plan.folder)):
            save_model(shared.model, plan.folder)  # in case this run is killed
            await rerank_queue(crawl, shared)
            notices = [f"The topic was {_words(before)}; it is now {_words(shared.model.spec)}"]
        elif before.earlier:
            notices = [f"The topic, as it was last changed, is {_words(before)}"]
    removed = {name for name, text in typed.items() if not text.strip()}
    removed |= {"not_topic"} if "topic" in removed else set()
    plan = replace(plan, arguments={n: v for n, v in plan.arguments.items() if n not in removed})
    if shared and not plan.topic:  # all that is left was given by `label`
        left = topic_of(shared.model.spec) | {"keywords": ", ".join(shared.model.spec.keywords)}
        plan = replace(plan, arguments=plan.arguments | {n: v for n, v in left.items() if v})
    return plan, notices


def _words(spec: TopicSpec) -> str:
    return topic_in_words(topic_of(spec))


async def save_final_model(plan: Plan, crawl: Crawl) -> None:
    shared = await SharedModel.find(crawl)
    if shared and shared.model.spec.learns_topic:
        await shared.exchange([])
        save_model(shared.model, plan.folder)
