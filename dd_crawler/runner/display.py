"""A run's progress on standard error: a live bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from typing import TYPE_CHECKING, Any

from dd_crawler.frontier.overview import Overview
from dd_crawler.reports.figures import figures_of
from dd_crawler.reports.wording import counted, printable, rate, readable_host, share

if TYPE_CHECKING:
    from rich.live import Live


class ProgressDisplay:
    """It ignores write errors: the workers must still be stopped if the terminal has gone."""

    def __init__(self, max_pages: int, interval: float) -> None:
        self._max_pages = max_pages
        self._interval = interval  # between plain lines; 0 turns all progress off
        self._shown_at = time.monotonic()
        self._started = time.time()
        self._logged_in: set[str] = set()
        self._live: Live | None = None
        self._has_bar = bool(interval) and sys.stderr.isatty()

    def drop_bar(self) -> None:
        self._has_bar = False
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()
            self._live = None

    def say(self, text: str) -> None:
        with contextlib.suppress(OSError):
            if self._live:
                self._live.console.out(printable(text), highlight=False)
            else:
                print(printable(text), file=sys.stderr, flush=True)

    def announce_logins(self, logins: dict[str, Any]) -> None:
        """Those that worked in this run, once each. Workers warn of the others."""
        for site, login in logins.items():
            is_new = login["time"] >= self._started and site not in self._logged_in
            if is_new and login["state"] == "logged_in":
                self._logged_in.add(site)
                self.say(f"Logged in to {readable_host(site)}")

    @property
    def is_due(self) -> bool:
        """Whether `show` should be called: a bar can always be drawn again."""
        return self._has_bar or 0 < self._interval <= time.monotonic() - self._shown_at

    def show(self, now: Overview, speed: float) -> None:
        self._shown_at = time.monotonic()
        figures, limit = figures_of(now), self._max_pages
        whole = limit or figures.stored + figures.queued
        pages = (
            f"{figures.stored:,}/{counted(limit, 'page')}"
            if limit
            else counted(figures.stored, "page")
        )
        parts = [pages, "paused" if now.paused else f"{rate(speed)} pages/s"]
        if figures.scored:
            parts.append(f"harvest {share(figures.relevant, figures.scored)}")
        parts += [f"{figures.queued:,} queued", f"{figures.failed:,} failed"]
        if now.revisits:
            parts.append(f"{now.revisits:,} to visit again")
        line = ", ".join(parts)
        if self._has_bar:
            with contextlib.suppress(OSError):
                self._draw(line, max(0, figures.stored - now.revisits), whole)
        else:
            self.say(line)

    def _draw(self, line: str, done: int, whole: int) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        if not self._live:
            # No thread and no captured streams: workers are forked from this process.
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        width = max(4, min(30, self._live.console.width - len(line) - 4))  # with room for a ^C
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(max(whole, 1), done, width, complete_style="cyan"), line)
        self._live.update(row, refresh=True)
