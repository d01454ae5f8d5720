from dataclasses import dataclass

from dd_crawler.options.declare import OptionGroup, option


@dataclass(frozen=True)
class FocusOptions(OptionGroup):
    """Focusing"""

    order = 45
    spider_modules = ("dd_crawler.focus.spider",)

    queue_max_relevant_domains: int = option(
        0,
        "Once this many sites have a relevant page, and `RESTRICT_DELAY` has passed, crawl only "
        "that many of the best sites. 0 is no limit.",
        shared=True,
    )
    restrict_delay: float = option(
        3600, "Seconds from the crawl's start before it may narrow to the best sites.", shared=True
    )
