"""The latest version of each stored page, in a SQLite file that workers can look up by URL.

Finding a page's main content costs more than crawling it. So that is left until a server answers
with a page that differs, and only then is the stored page read from its item.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from isal import isal_zlib
from xxhash import xxh3_64_intdigest

from dd_crawler.corpus.items import Item, decode
from dd_crawler.corpus.lines import Place, line_at
from dd_crawler.errors import UserError
from dd_crawler.records import Candidate

_FARTHEST = 2**23  # bytes to inflate for one page; a file that was gzipped anew is one member
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE IF NOT EXISTS pages (
        url TEXT UNIQUE, time REAL, depth INTEGER, priority INTEGER, parent BLOB,
        validators BLOB, content BLOB
    );
"""


@dataclass(slots=True)
class StoredPage:
    candidate: Candidate
    fetched_at: float
    validators: dict[str, str]
    content: str | bytes | None = None  # from `content_entry`


class StoredPages:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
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

    def content_of(self, url: str, fetched: str) -> str | None:
        """`fetched` is the page as it is now. If it is the same, no item has to be read."""
        row = self._db.execute("SELECT content FROM pages WHERE url = ?", (url,)).fetchone()
        if not (entry := row and row[0]):
            return None
        if isinstance(entry, bytes):
            return isal_zlib.decompress(entry).decode()
        name, start, skip, digest = orjson.loads(entry)
        with suppress(orjson.JSONEncodeError):  # half of a surrogate pair
            if xxh3_64_intdigest(orjson.dumps(fetched)) == digest:
                return fetched
        with suppress(UserError):  # the user may have removed the file, or changed it
            item = decode(line_at(self._folder / name, Place(start, skip)))
            if item and xxh3_64_intdigest(item.raw_content) == digest:
                return item.content
        return None


def content_entry(item: Item, path: Path, place: Place) -> str | bytes | None:
    """The item's place and its content's hash, or a copy if that place takes long to reach.

    `path` is in the folder of the SQLite file.
    """
    if not item.has_content:
        return None
    if place.skip > _FARTHEST:
        return isal_zlib.compress(item.content.encode(), 1)
    return orjson.dumps([path.name, *place, xxh3_64_intdigest(item.raw_content)]).decode()


def _row(page: StoredPage) -> tuple[object, ...]:
    link, time, validators = page.candidate, page.fetched_at, orjson.dumps(page.validators)
    return link.url, time, link.depth, link.priority, link.parent, validators, page.content
