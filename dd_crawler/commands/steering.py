"""What the commands that steer a crawl share."""

import argparse
import asyncio
from typing import TYPE_CHECKING

from dd_crawler.commands.base import Plain
from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Steering(Plain):
    """A command whose first argument may name a crawl. It need not, if only one can be meant."""

    usage = "[crawl] [options]"
    takes_arguments = False

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        asyncio.run(self._connected(args, opts))

    async def _connected(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.choosing import choose_crawl, is_crawl
        from dd_crawler.frontier.connection import Connection

        name = self.options(CrawlOptions).crawl_name
        connection = await Connection.open(self.options(RedisOptions))
        try:
            is_spider = args[:1] in (["dd_crawler"], ["deepdeep"])
            if args and (
                is_spider or not self.takes_arguments or await is_crawl(connection, args[0])
            ):
                name, args = name or args[0], args[1:]
            if args and not self.takes_arguments:
                raise UserError(f"Cannot use {args[0]!r}: give one crawl's name, or none")
            await self.steer(await choose_crawl(connection, name), args, opts)
        finally:
            await connection.close()

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError
