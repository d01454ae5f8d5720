import argparse
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.commands.passwords import ask_password
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl


class Command(Steering, ScrapyCommand):
    """Give a crawl the credentials for a site.

    Its workers log in, and fetch the site's earlier pages again. A password that is left out is
    asked for, or read from standard input, which keeps it out of the shell's history.
    """

    usage = "[crawl] <url> <login> [<password>] [options]"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # A password may look like an option, and must not be quoted as an unknown one.
        crawl = [word for word in args[:1] if "/" not in word]
        self._credentials = [word for word in args[len(crawl) :] if word != "--"]
        super().run(crawl, opts)

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(self._credentials) not in (2, 3):
            raise UserError(f"Give a URL with its https:// and a login: login {self.usage}")
        if len(self._credentials) == 2:
            self._credentials.append(ask_password())
        super().execute(args, opts)

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.login.credentials import add_login

        site = await add_login(crawl, *self._credentials)
        print(
            f"Stored the login for {site}. Running workers, or the next run, will log in; "
            "queue_stats shows how it went"
        )
