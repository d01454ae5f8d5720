import re
from dataclasses import dataclass
from typing import Any

from dd_crawler.options.declare import OptionGroup, option

TRAP_PENALTY = 0.3  # off the score of a link that may lead into a crawler trap

# The `deepdeep` spider's arguments.
FILE_ARGUMENTS = ("keywords", "examples", "page_clf", "clf")  # these may name a file
TOPIC_ARGUMENTS = ("topic", "not_topic", *FILE_ARGUMENTS)
TOPIC_WORDS = ("topic", "not_topic", "keywords")  # these may change as a crawl goes on
MODEL_ARGUMENTS = (*TOPIC_ARGUMENTS, "classifier_input", "learn")


def _languages(given: Any) -> tuple[str, ...]:
    words = given if isinstance(given, list | tuple) else re.split(r"[\s,]+", str(given))
    codes = tuple(re.split("[-_]", str(word).lower())[0] for word in words if word)
    if codes != ("any",) and not all(re.fullmatch("[a-z]{2}", code) for code in codes):
        raise ValueError("two-letter language codes such as en,de, or any")
    return codes


@dataclass(frozen=True)
class FocusOptions(OptionGroup):
    """Focusing"""

    order = 45
    spider_modules = ("dd_crawler.focus.spider",)

    embedding_model: str = option(
        "",
        "The sentence-embedding model for `--topic`: a folder, or `OWNER/NAME[@REVISION]` on the "
        "Hugging Face hub. By default `Xenova/all-MiniLM-L6-v2`, which is for English.",
    )
    focus_languages: tuple[str, ...] = option(
        (),
        "Languages whose links go first, as `en,de`, or `any`. By default, that of the topic or "
        "keywords.",
        shared=True,
        parse=_languages,
    )
    queue_max_relevant_domains: int = option(
        0,
        "Once this many sites have a relevant page, and `RESTRICT_DELAY` has passed, crawl only "
        "that many of the best sites. 0 is no limit.",
        shared=True,
    )
    restrict_delay: float = option(
        3600, "Seconds from the crawl's start before it may narrow to the best sites.", shared=True
    )
