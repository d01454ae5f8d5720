"""A connection to Redis for one command or call."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dd_crawler.frontier.connection import Connection
from dd_crawler.options.redis import RedisOptions


@asynccontextmanager
async def connected(options: RedisOptions) -> AsyncIterator[Connection]:
    connection = await Connection.open(options)
    try:
        yield connection
    finally:
        await connection.close()
