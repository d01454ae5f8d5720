from dataclasses import dataclass
from typing import Any

from dd_crawler.options.declare import OptionGroup, option

PRIVATE_REDIS = ".dd-crawler"  # its folder, in the working one


@dataclass(frozen=True)
class RedisOptions(OptionGroup):
    """Redis"""

    order = 20

    redis_url: str = option(
        "",
        "A `redis://`, `rediss://` (TLS) or `unix://` URL; any node of a cluster will do. With no "
        "server named, a private one runs under `.dd-crawler/`.",
        secret=True,
    )
    redis_host: str = option("", "The server's host, in place of a URL.")
    redis_port: int = option(0, "The server's port. 0 means 6379.", most=65535)
    redis_db: int = option(-1, "The database number. -1 means the server's first.", least=-1)
    redis_params: dict[str, Any] = option(
        {}, "More arguments for redis-py, such as `password` or `ssl_ca_certs`.", secret=True
    )
    redis_sentinels: tuple[str, ...] = option((), "Sentinels to ask, each as `host:port`.")
    redis_sentinel_service: str = option("mymaster", "The name of the primary at the sentinels.")
    redis_sentinel_params: dict[str, Any] = option(
        {}, "Arguments for the connections to the sentinels themselves.", secret=True
    )
    redis_maxmemory_mb: int = option(
        0,
        "The private server's `maxmemory`. 0 means a quarter of the memory of the machine, or of "
        "its container.",
    )
    redis_partitions: int = option(
        0,
        "Partitions of a new crawl. 0 means 1, or on a cluster 4 for each primary.",
        most=1024,
    )
    redis_start_urls_key: str = option(
        "%(name)s:start_urls", "The list from which a running crawl takes more seeds."
    )
