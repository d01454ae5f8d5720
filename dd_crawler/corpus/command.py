"""What the `export` command does once it has its arguments."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from dd_crawler.corpus.documents import Row
from dd_crawler.corpus.export import Export, Scorer, Selection
from dd_crawler.corpus.items import item_files
from dd_crawler.corpus.languages import language_code
from dd_crawler.corpus.sites import SiteRow, ranked_sites
from dd_crawler.corpus.writers import write
from dd_crawler.errors import UserError
from dd_crawler.reports.wording import counted
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import host_of

_REASONS = {
    "copy": "copies",
    "soft_404": "soft 404s",
    "noindex": "noindex",
    "gate": "consent or age gates",
    "no_content": "with no content",
    "irrelevant": "below the least score",
    "gone": "gone from their sites",
    "language": "in other languages",
    "site": "from other sites",
    "unchanged": "unchanged",
}
_SINGULARS = {"copy": "copy", "soft_404": "soft 404", "gate": "consent or age gate"}
_KEPT_BY_ALL = ("copy", "soft_404", "noindex", "gate", "no_content", "irrelevant", "gone")


def language_named(typed: str) -> str:
    if (code := language_code(typed)) is None or len(code) > 3:
        raise UserError(f"--language cannot be {typed!r}: give a code such as en or de")
    return code


def site_named(typed: str) -> str:
    try:
        return host_of(seed_url(typed)).removeprefix("www.")
    except ValueError as problem:
        raise UserError(f"Cannot use --site, as {problem}: give one such as example.org") from None


def export(
    sources: list[Path], target: Path, selection: Selection, scorers: Mapping[Path, Scorer]
) -> None:
    columns = [*Row.__struct_fields__, *["change"] * selection.changes_only]
    with _exporting(sources, target, selection, scorers) as job:
        written = _write_counting(target, job.rows(), columns)
    lines = [f"Wrote {counted(written, 'document')} to {target}."]
    lines += _left_out_lines(job.left_out, selection)
    if job.whole_pages:
        pages = counted(job.whole_pages, "page")
        lines.append(f"Kept all the text of {pages} on which the extractor failed.")
    _report(target, lines)


def export_sites(
    sources: list[Path],
    target: Path,
    selection: Selection,
    scorers: Mapping[Path, Scorer],
    labels: Mapping[str, str],
) -> None:
    """`selection.min_score` is the score from which a page counts as relevant."""
    left_out = 0

    def rows(job: Export) -> Iterator[dict[str, Any]]:
        nonlocal left_out
        for site in ranked_sites(job.rows(), selection.min_score or 0, labels):
            if site.relevant_pages or site.label == "wanted" or selection.keeps_all:
                yield msgspec.structs.asdict(site)
            else:
                left_out += 1

    documents = replace(selection, min_score=None, keeps_all=False)  # copies give no site weight
    with _exporting(sources, target, documents, scorers) as job:
        written = _write_counting(target, rows(job), list(SiteRow.__struct_fields__))
    lines = [f"Wrote {counted(written, 'site')} to {target}."]
    if left_out:
        lines.append(f"Left out: {left_out:,} with no relevant page. --all keeps them.")
    _report(target, lines)


def _write_counting(target: Path, rows: Iterable[dict[str, Any]], columns: list[str]) -> int:
    counter = count()
    write(target, (row for row, _ in zip(rows, counter, strict=False)), columns)
    return next(counter)


def _report(target: Path, lines: list[str]) -> None:
    print(*lines, sep="\n", file=sys.stderr if str(target) == "-" else sys.stdout)


@contextmanager
def _exporting(
    sources: list[Path], target: Path, selection: Selection, scorers: Mapping[Path, Scorer]
) -> Iterator[Export]:
    if any(target.resolve() == path.resolve() for path in item_files(sources)):
        raise UserError(f"{target} holds the items, which are the full record: choose another -o")
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the draft is removed, as on Ctrl-C
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    progress = _ProgressLine()
    try:
        yield Export(sources, selection, progress.show, scorers)
    finally:
        progress.clear()


def _left_out_lines(left_out: Counter[str], selection: Selection) -> Iterator[str]:
    counts = [
        f"{number:,} {_SINGULARS.get(name, words) if number == 1 else words}"
        for name, words in _REASONS.items()
        if (number := left_out[name])
    ]
    can_keep = not selection.keeps_all and any(left_out[name] for name in _KEPT_BY_ALL)
    if counts:
        yield f"Left out: {', '.join(counts)}.{' --all keeps every URL.' * can_keep}"
    if left_out["bad_line"]:
        yield f"Skipped {counted(left_out['bad_line'], 'bad line')}."


class _ProgressLine:
    """Rewritten in place on a terminal, and otherwise printed now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def show(self, step: str, done: int, total: int | None) -> None:
        if time.monotonic() - self._shown_at > (0.2 if self._is_terminal else 10):
            self._shown_at = time.monotonic()
            self.clear()
            line = f"{step}: {done:,}{f' of {total:,}' if total else ''} items"
            print(line, end="" if self._is_terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
