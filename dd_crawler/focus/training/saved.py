"""Reads a crawl's model from Redis, for commands that are not workers."""

from dd_crawler.focus.corrections import open_model
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.redis import RedisOptions


async def model_of_crawl(name: str, options: RedisOptions) -> FocusModel:
    connection = await Connection.open(options)
    try:
        return (await open_model(await Crawl.find(connection, name))).model
    finally:
        await connection.close()
