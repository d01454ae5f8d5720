import argparse
import asyncio
import os
from pathlib import Path

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError


class Command(CommandMixin, ScrapyCommand):
    """Let an MCP client scrape pages, and start, read and steer crawls.

    The client starts this command, and speaks on its standard input and output.
    """

    usage = "[crawl] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--folder", default=".", help="the working folder, which holds the crawls"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler import extras

        assert self.settings
        if len(args) > 1:
            raise UserError(f"Cannot use {args[1]!r}: name one crawl")
        if args:
            self.settings.set("CRAWL_NAME", args[0], "command")
        self.check_settings()
        try:
            os.chdir(Path(opts.folder).expanduser())
        except OSError as error:
            raise UserError(
                f"Cannot use {opts.folder} ({error.strerror}): check --folder"
            ) from None
        extras.require("mcp")
        from dd_crawler.server.mcp_server import serve

        asyncio.run(serve(self.settings))
