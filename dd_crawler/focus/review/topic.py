"""Changing a crawl's topic or keywords."""

import asyncio
from collections.abc import Mapping
from functools import cache
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.focus.corrections import send_changes
from dd_crawler.focus.model.arguments import read_keywords
from dd_crawler.focus.model.changes import change_topic
from dd_crawler.focus.model.description import Description
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.keywords import split_keywords
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.reports.wording import printable

load_embedder = cache(Embedder.load)


def topic_of(spec: TopicSpec) -> dict[str, Any]:
    description = spec.description
    return {
        "topic": description.wanted if description else "",
        "not_topic": description.unwanted if description else "",
        "keywords": spec.keywords,
    }


def topic_in_words(topic: Mapping[str, Any]) -> str:
    """Takes what `topic_of` gives."""
    parts = [f'"{topic["topic"]}"'] if topic["topic"] else []
    parts += [f'not "{topic["not_topic"]}"'] if topic["not_topic"] else []
    parts += [f"the keywords {', '.join(topic['keywords'])}"] if topic["keywords"] else []
    return printable("; ".join(parts)) or "as its examples or classifier have it"


def with_keyword_file(given: dict[str, str]) -> dict[str, str]:
    """On a command line, the keywords may name a file. From the API they never do."""
    typed = given.get("keywords", "")
    return given | {"keywords": ", ".join(read_keywords(typed))} if typed.strip() else given


def _parsed(name: str, text: str) -> str | list[str]:
    """A part of the topic as `topic_of` would give it."""
    if name == "keywords":
        return split_keywords(text) if text.strip() else []
    return " ".join(text.split())


def was_ever(spec: TopicSpec, name: str, text: str) -> bool:
    """Whether the crawl has, or has had, this as that part of its topic."""
    part = _parsed(name, text)
    if isinstance(part, list):
        said = TopicSpec(part)
    else:
        said = TopicSpec(description=Description(part, part, "", "", []))
    return said.digests().get(name) in {*spec.digests().values(), *spec.earlier}


async def set_topic(shared: SharedModel, given: Mapping[str, str], embedding_model: str) -> bool:
    """Replaces the parts that are given, and removes the empty ones. False if nothing differs."""
    old = topic_of(shared.model.spec)
    new: dict[str, Any] = old | {name: _parsed(name, text) for name, text in given.items()}
    if not new["topic"]:
        if given.get("not_topic", "").strip():
            raise UserError("not_topic narrows a topic: give a topic too")
        new["not_topic"] = ""
    if new == old:
        return False
    description = shared.model.spec.description if new["topic"] else None
    if new["topic"] and (new["topic"], new["not_topic"]) != (old["topic"], old["not_topic"]):
        Description.check(new["topic"], new["not_topic"])
        embedder = await asyncio.to_thread(load_embedder, embedding_model)
        description = Description.embed(new["topic"], new["not_topic"], embedder)
    await send_changes(shared, [change_topic(shared.model, new["keywords"], description)])
    return True
