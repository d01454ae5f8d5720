from dataclasses import dataclass

from dd_crawler.options.declare import OptionGroup, option


@dataclass(frozen=True)
class CrawlOptions(OptionGroup):
    """The crawl and its queues"""

    order = 10

    crawl_name: str = option("", "The crawl's name in Redis. Empty means the spider's name.")
    max_pages: int = option(
        0,
        "Stop after exactly this many items from all workers and runs. 0 is no limit.",
        shared=True,
    )
    max_pages_per_site: int = option(0, "The most items from one site. 0 is no limit.", shared=True)
    depth_limit: int = option(
        0,
        "The most links between a seed and a page. Deeper URLs are kept for a run with a higher "
        "limit. 0 is no limit.",
        shared=True,
    )
    reset_depth: bool = option(False, "A link to another site has depth 0.", shared=True)
    recrawl_after: float = option(
        0, "Seconds after which a page is due again. 0 means never.", shared=True
    )
    scheduler_idle_before_close: float = option(
        0, "Seconds for which a worker waits for seeds when there is no work left."
    )
    trust_seeds: bool = option(
        True,
        "Seeds' hosts get credentials and may be private. Turn it off for someone else's seeds.",
        shared=True,
    )
    lease_timeout: float = option(
        30, "Seconds of a worker's silence after which others take its URLs.", least=1, shared=True
    )
    lease_lapse_limit: int = option(
        5, "A URL fails once this many workers have died holding it.", least=1, most=100
    )
    queue_batch_size: int = option(100, "The most URLs in one claim.", least=1, most=250)
    dd_balancing_temperature: float = option(
        0.1,
        "Softmax temperature over the sites' best scores. Higher is more even.",
        least=1e-6,
        shared=True,
    )
    dd_priority_multiplier: int = option(
        10000,
        "A priority is a score times this; a seed's is ten times this.",
        least=1,
        most=1e9,
        shared=True,
    )
    queue_max_domains: int = option(
        0, "Admit no more sites than this; seeds always enter. 0 is no limit.", shared=True
    )
    queue_max_urls: int = option(
        0, "Drop the lowest scores beyond this many queued URLs. 0 is no limit.", shared=True
    )
    queue_max_urls_per_site: int = option(0, "The same, for each site.", shared=True)
    # Just above the most that a link can score for the pages beyond it: see link_model.py.
    good_link_score: float = option(
        2.8,
        "A link that scores less waits while much better ones are being fetched, even if the "
        "worker is idle. Lower is faster and less focused; 0 never waits.",
        shared=True,
    )
    page_relevancy_threshold: float = option(
        0.5, "A page is relevant from this score up.", most=1, shared=True
    )

    @property
    def seed_priority(self) -> int:
        return 10 * self.dd_priority_multiplier
