"""The model of a crawl in Redis, for those who only look."""

from dd_crawler.errors import UserError
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.redis import RedisOptions
from dd_crawler.scoring.focus import Focus
from dd_crawler.worker.shared_model import SharedModel


async def model_of_crawl(name: str, options: RedisOptions) -> Focus:
    connection = await Connection.open(options)
    try:
        shared = await SharedModel.find(await Crawl.find(connection, name))
        if not shared:
            raise UserError(f"Crawl {name!r} has no link model: only the deepdeep spider makes one")
        await shared.exchange([])
        return shared.focus
    finally:
        await connection.close()
