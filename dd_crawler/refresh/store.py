"""The latest version of each stored page, in a SQLite file that workers can look up by URL.

Finding a page's main content costs more than crawling it. So that is left until a server answers
with a page that differs, and the pages are kept whole.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson
from isal import isal_zlib

from dd_crawler.records import Candidate

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE IF NOT EXISTS pages (
        url TEXT UNIQUE, time REAL, depth INTEGER, priority INTEGER, parent BLOB,
        validators BLOB, content BLOB
    );
"""


@dataclass(frozen=True, slots=True)
class StoredPage:
    candidate: Candidate
    fetched_at: float
    validators: dict[str, str]
    content: str | None = None


class StoredPages:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.commit()
        self._db.close()

    def add(self, pages: Iterable[StoredPage]) -> None:
        """Of each URL, the latest is kept. One without content keeps that of the one before."""
        self._db.executemany(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "time = excluded.time, validators = excluded.validators, "
            "content = coalesce(excluded.content, content) WHERE excluded.time > time",
            map(_row, pages),
        )

    def __iter__(self) -> Iterator[StoredPage]:
        """Without their content."""
        rows = self._db.execute("SELECT url, depth, priority, parent, time, validators FROM pages")
        for *link, time, validators in rows:
            yield StoredPage(Candidate(*link), time, orjson.loads(validators))

    def __contains__(self, url: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM pages WHERE url = ?", (url,)).fetchone())

    def content_of(self, url: str) -> str | None:
        row = self._db.execute("SELECT content FROM pages WHERE url = ?", (url,)).fetchone()
        return isal_zlib.decompress(row[0]).decode() if row and row[0] else None


def _row(page: StoredPage) -> tuple[object, ...]:
    link = page.candidate
    content = isal_zlib.compress(page.content.encode(), 1) if page.content else None
    validators = orjson.dumps(page.validators)
    return link.url, page.fetched_at, link.depth, link.priority, link.parent, validators, content
