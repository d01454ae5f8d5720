from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class PolitenessOptions(OptionGroup):
    """Politeness"""

    order = 30

    robotstxt_obey: bool = option(True, "Obey robots.txt and robots `nofollow`.", shared=True)
    robotstxt_user_agent: str = option("dd-crawler", "The name to look for in robots rules.")
    robotstxt_ttl: float = option(86400, "Seconds for which a robots.txt is kept.", least=1)
    concurrent_requests: int = option(100, "The most requests in flight in one worker.", least=1)
    stalled_requests: int = option(
        500,
        "Room beyond `CONCURRENT_REQUESTS` for requests that wait on slow sites. If you lower "
        "`CONCURRENT_REQUESTS`, there is none unless you set this too.",
    )
    concurrent_requests_per_domain: int = option(
        4, "The most requests in flight to one site, from all workers.", least=1, shared=True
    )
    concurrent_requests_per_address: int = option(
        32,
        "The most requests in flight to one server address, from all workers.",
        least=1,
        shared=True,
    )
    requests_per_second_per_address: float = option(
        50,
        "The most requests a second to one server address, from all workers. 0 means no limit, "
        "and so does `DOWNLOAD_DELAY=0`.",
        shared=True,
    )
    download_delay: float = option(
        0.25, "The least seconds between two requests to a site. 0 means none.", shared=True
    )
    download_delay_jitter: float = option(
        0.5, "Each delay is lengthened at random by up to this share.", shared=True
    )
    download_delay_max: float = option(
        60, "The longest delay that trouble can lead to.", shared=True
    )
    download_delay_growth: float = option(
        2, "Repeated refusals or time-outs multiply a site's delay by this.", least=1, shared=True
    )
    download_delay_decay: float = option(
        0.8, "A success multiplies a grown delay by this.", most=1, shared=True
    )
    site_pause_max: float = option(
        3600, "The longest `Retry-After` or `Crawl-delay` that is waited for in full.", shared=True
    )
    site_failure_limit: int = option(
        5, "A site cools down after this many failures in a row.", least=1, shared=True
    )
    site_cooldown: float = option(30, "Seconds for which a site cools down.", shared=True)
    retry_enabled: bool = option(True, "Try again after a passing failure.", shared=True)
    retry_times: int = option(2, "How often a URL is tried again.", most=100, shared=True)
    retry_backoff: float = option(
        1, "Seconds before the first retry; each later one waits twice as long.", shared=True
    )
    retry_http_codes: tuple[int, ...] = option(
        (408, 429, 500, 502, 503, 504, 522, 524), "The statuses that are tried again."
    )

    @property
    def address_gap(self) -> float:
        """Seconds between two requests to an address, with a margin for those that leave late."""
        rate = self.requests_per_second_per_address
        return 1.05 / rate if rate and self.download_delay else 0

    def components(self) -> Components:
        return {"DOWNLOADER_MIDDLEWARES": {"dd_crawler.middleware.robots.RobotsMiddleware": 100}}
