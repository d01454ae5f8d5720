"""What our commands share. Scrapy takes any concrete command class that a module here defines for
a command, so the bases are mixins."""

import argparse
import asyncio
import sys
from typing import TYPE_CHECKING, TypeVar

from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import Options
from dd_crawler.options.redis import RedisOptions

if TYPE_CHECKING:
    from scrapy.commands import ScrapyCommand as _Command

    from dd_crawler.frontier.connection import Connection
else:
    _Command = object

Topic = TypeVar("Topic", bound=Options)


class Plain(_Command):
    """For `class Command(Plain, ScrapyCommand)`, with a docstring whose first line describes it.

    A UserError from `execute` is printed as one line, and the exit status is 1.
    """

    requires_crawler_process = False
    usage = "[options]"

    def syntax(self) -> str:
        return self.usage

    def short_desc(self) -> str:
        return self.long_desc().partition("\n")[0].rstrip(".")

    def long_desc(self) -> str:
        return self.__doc__ or ""

    def options(self, topic: type[Topic]) -> Topic:
        assert self.settings
        return topic.read(self.settings)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            if unknown := [word for word in args if word.startswith("--")]:
                raise UserError(f"There is no option {unknown[0]}: see --help")
            self.execute(args, opts)
        except UserError as error:
            print(f"Error: {error}", file=sys.stderr)
            self.exitcode = 1
        except KeyboardInterrupt:
            self.exitcode = 130

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError


class OnCrawl(Plain):
    """A command whose first argument names a spider, and so a crawl. It joins as no worker."""

    usage = "<spider> [options]"

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.frontier.connection import Connection

        name = self.options(CrawlOptions).crawl_name or (args[0] if args else "")
        if not name:
            raise UserError("Name the crawl's spider: dd_crawler or deepdeep")

        async def connected() -> None:
            connection = await Connection.open(self.options(RedisOptions))
            try:
                await self.act(connection, name, args[1:], opts)
            finally:
                await connection.close()

        asyncio.run(connected())

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        raise NotImplementedError
