from dataclasses import dataclass
from importlib.util import find_spec

from dd_crawler.errors import UserError
from dd_crawler.options.declare import Options, option


@dataclass(frozen=True)
class FocusOptions(Options):
    """Domain discovery and pagination"""

    order = 45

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
        if self.autopager and not find_spec("autopager"):
            raise UserError("AUTOPAGER needs a package: pip install 'dd-crawler[autopager]'")
