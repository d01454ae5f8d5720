"""What our commands share. Scrapy takes any concrete command class that a module here defines for
a command, so the bases are mixins."""

import argparse
import asyncio
import json
import os
import re
import sys
from difflib import get_close_matches
from typing import TYPE_CHECKING, NoReturn, TypeVar

from scrapy.settings import BaseSettings

from dd_crawler.errors import UserError
from dd_crawler.options import option_groups
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import OptionGroup
from dd_crawler.options.redis import RedisOptions

if TYPE_CHECKING:
    from scrapy.commands import ScrapyCommand as _Command

    from dd_crawler.frontier.connection import Connection
    from dd_crawler.frontier.crawl import Crawl
else:
    _Command = object

Group = TypeVar("Group", bound=OptionGroup)
_LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_OPTION = re.compile(r"--[\w-]*|-[A-Za-z]$")


def _refuse(message: str) -> NoReturn:
    sys.exit(f"Error: {message}; see --help")


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class CommandMixin(_Command):
    """For `class Command(CommandMixin, ScrapyCommand)`, whose docstring describes it in a line.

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

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.usage = parser.usage and parser.usage.replace("scrapy", "dd-crawler", 1)
        parser.error = _refuse  # type: ignore[method-assign]
        self._parser = parser

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        opts.loglevel = opts.loglevel and opts.loglevel.upper()
        if opts.loglevel and opts.loglevel not in _LOG_LEVELS:
            sys.exit(f"Error: -L cannot be {opts.loglevel}: give one of {', '.join(_LOG_LEVELS)}")
        assert self.settings
        for name, has_value, value in (pair.partition("=") for pair in opts.set):
            if not has_value:
                sys.exit("Error: -s takes NAME=VALUE: see --help")
            if isinstance(self.settings[name], BaseSettings) and not _is_json_object(value):
                sys.exit(
                    f'Error: Setting {name} takes a JSON object: give {{"key": value}}, or {{}}'
                )
        super().process_options(args, opts)

    def _refuse_unknown_options(self, args: list[str]) -> None:
        """Scrapy leaves them among the arguments."""
        for unknown in filter(None, map(_OPTION.match, args)):
            known = re.findall(r"--[\w-]+", self._parser.format_help())
            close = get_close_matches(unknown[0], known, 1, cutoff=0.75)
            advice = f"did you mean {close[0]}?" if close else "see --help"
            raise UserError(f"There is no option {unknown[0]}: {advice}")

    def options(self, group: type[Group]) -> Group:
        assert self.settings
        return group.read(self.settings)

    def check_settings(self) -> None:
        for group in option_groups():
            self.options(group)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            end = args.index("--") if "--" in args else len(args)
            self._refuse_unknown_options(args[:end])
            self.execute(args[:end] + args[end + 1 :], opts)
        except UserError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(1) from error  # a run's worker reports the cause to the run
        except KeyboardInterrupt:
            self.exitcode = 130
        except BrokenPipeError:  # the reader has left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.exitcode = 141

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError


class OnCrawl(CommandMixin):
    """A command whose first argument may name a crawl; it need not, if only one can be meant.

    It joins as no worker.
    """

    usage = "[crawl] [options]"
    takes_arguments = False
    needs_name = False

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        asyncio.run(self._connected(args, opts))

    async def _connected(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.connecting import connected
        from dd_crawler.frontier.choosing import choose_crawl, is_crawl

        name = self.options(CrawlOptions).crawl_name
        if self.needs_name and not (name or args):
            raise UserError("Name the crawl: `run` prints its name, such as dd_crawler or deepdeep")
        if len(args) > 1 and not self.takes_arguments:
            raise UserError(f"Cannot use {args[1]!r}: name one crawl")
        async with connected(self.options(RedisOptions)) as connection:
            is_name = not self.takes_arguments or args[:1] in (["dd_crawler"], ["deepdeep"])
            if args and (is_name or await is_crawl(connection, args[0])):
                name, args = name or args[0], args[1:]
            await self.act(connection, name or (await choose_crawl(connection)).name, args, opts)

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        raise NotImplementedError


class Steering(OnCrawl):
    """A command on a crawl that must exist."""

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        from dd_crawler.frontier.crawl import Crawl

        await self.steer(await Crawl.find(connection, name), args, opts)

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError
