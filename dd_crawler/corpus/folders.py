"""What an output folder says beyond its items: its runs, and the visits that wrote no item."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from dd_crawler.errors import UserError
from dd_crawler.export.runs import changes_since, read_runs
from dd_crawler.reports.asked import threshold_in
from dd_crawler.reports.logs import blocks_of, find_logs


class Visit(msgspec.Struct, gc=False):
    """A line of a response log."""

    time: float
    url: str
    outcome: str = "success"
    reason: str | None = None
    status: int | None = None
    depth: int = 0
    priority: int | float = 0
    parent: str | None = None
    location: str | None = None  # of a redirect
    validators: dict[str, str] | None = None
    is_sitemap: bool = False  # or a feed, given as a seed

    @property
    def found_page(self) -> bool | None:
        """Whether the page is still at its URL. None if the visit does not tell."""
        if self.reason in ("http_404", "http_410"):
            return False
        if self.outcome == "redirected":  # a temporary one may lead to a login or a notice
            return False if self.status in (301, 308) else None
        return True if self.outcome in ("success", "not_modified") else None


_DECODER = msgspec.json.Decoder(Visit)


def visits_in(folder: Path) -> Iterator[Visit]:
    """All but those that wrote an item."""
    for block in (block for log in find_logs(folder) for block in blocks_of(log)):
        for line in block.splitlines():
            with suppress(ValueError, RecursionError):  # torn by a kill
                visit = _DECODER.decode(line)
                if visit.reason or visit.outcome != "success":
                    yield visit


def last_run_start(folder: Path) -> float:
    if not (runs := read_runs(folder)):
        raise UserError(f"--changes needs runs, and {folder} has none: give `run`'s -o folder")
    return changes_since(runs[-1])


def relevance_threshold(folder: Path) -> float | None:
    return threshold_in(read_runs(folder))
