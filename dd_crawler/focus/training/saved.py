"""Reads a crawl's model from Redis, for commands that are not workers."""

from dd_crawler.errors import UserError
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.redis import RedisOptions


async def model_of_crawl(name: str, options: RedisOptions) -> FocusModel:
    connection = await Connection.open(options)
    try:
        shared = await SharedModel.find(await Crawl.find(connection, name))
        if not shared:
            raise UserError(f"Crawl {name!r} has no link model: only the deepdeep spider makes one")
        await shared.exchange([])
        return shared.model
    finally:
        await connection.close()
