"""Choosing the crawl that a command acts on."""

from dd_crawler.errors import UserError
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import CRAWLS, Crawl
from dd_crawler.frontier.overview import overview_of

_LISTED = 50


async def crawl_names(connection: Connection) -> list[str]:
    """The crawls that a worker joined last, the latest first."""
    return [name.decode() for name in await connection.read("ZREVRANGE", CRAWLS, 0, _LISTED - 1)]


async def is_crawl(connection: Connection, name: str) -> bool:
    return await connection.read("ZSCORE", CRAWLS, name) is not None


async def choose_crawl(connection: Connection, name: str = "") -> Crawl:
    """With no name: the only crawl, or else the only one that has workers."""
    if name:
        return await Crawl.find(connection, name)
    crawls = [await Crawl.find(connection, known) for known in await crawl_names(connection)]
    if not crawls:
        raise UserError(
            f"There is no crawl in Redis at {connection.where}: start one with `dd-crawler run`, "
            "or check the folder or REDIS_URL"
        )
    meant = crawls if len(crawls) == 1 else [c for c in crawls if (await overview_of(c)).workers]
    if len(meant) != 1:
        names = ", ".join(repr(crawl.name) for crawl in (meant or crawls)[:10])
        raise UserError(f"There are several crawls: name one of {names}")
    return meant[0]
