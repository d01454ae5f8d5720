from dataclasses import dataclass

from dd_crawler.options.declare import Options, option


@dataclass(frozen=True)
class FocusOptions(Options):
    """Focusing"""

    order = 45

    good_link_score: float = option(
        2,
        "A link that scores less waits while much better ones are being fetched, even if the "
        "worker is idle. Lower is faster and less focused; 0 never waits.",
        shared=True,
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
    autopager: bool = option(
        False,
        "Pagination links go first and add no depth. Needs the `autopager` extra.",
        shared=True,
    )

    def __post_init__(self) -> None:
        if self.autopager:
            from dd_crawler import extras

            extras.require("autopager")
