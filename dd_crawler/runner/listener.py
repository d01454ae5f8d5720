"""What a run tells a program that started it."""

from pathlib import Path

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.overview import Overview


class RunListener:
    """The command uses this as it is: all of it is on the terminal already."""

    wants_report = True  # and the summary

    def on_warning(self, text: str) -> None:
        pass

    def on_opened(self, crawl: Crawl, folder: Path) -> None:
        """The folder is locked, and no worker has started."""

    async def on_ended(self, crawl: Crawl, overview: Overview) -> None:
        """The workers have gone, and the run needs the crawl no more."""
