"""What an export knows of all its items, in a temporary SQLite database, so memory stays flat."""

import sqlite3
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

import msgspec

from dd_crawler.corpus.copies import is_near_copy
from dd_crawler.corpus.documents import Document
from dd_crawler.corpus.templates import template_of

_COMPARED = 10  # earlier documents of the same outline
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE items (line INTEGER PRIMARY KEY, url TEXT, host TEXT, time REAL);
    CREATE TABLE samples (host TEXT, name TEXT, blocks BLOB);
    CREATE INDEX samples_by_host ON samples (host);
    CREATE TABLE gone (url TEXT PRIMARY KEY, time REAL) WITHOUT ROWID;
    CREATE TABLE bodies (line INTEGER PRIMARY KEY, body BLOB);
    -- `cluster` is the same for all copies of a document, and the least `rank` stands for them.
    CREATE TABLE documents (line INTEGER PRIMARY KEY, cluster TEXT, outline TEXT, rank INTEGER);
    CREATE TABLE earlier (url TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID;
"""
_GONE_AT = "(SELECT gone.time FROM gone WHERE gone.url = items.url AND gone.time > items.time)"
_DECODER = msgspec.msgpack.Decoder(Document)


class Index:
    """Items are known by their line's number, counted through all the files."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a file that SQLite deletes, however the process ends
        self._db.executescript(_SCHEMA)
        self.template = lru_cache(1000)(self._template)

    def close(self) -> None:
        self._db.close()

    def add_item(self, line: int, url: str, host: str, time: float) -> None:
        self._db.execute("INSERT INTO items VALUES (?, ?, ?, ?)", (line, url, host, time))

    def add_samples(self, samples: Iterable[tuple[str, str, bytes]]) -> None:
        self._db.executemany("INSERT INTO samples VALUES (?, ?, ?)", samples)

    def add_gone(self, pages: Iterable[tuple[str, float]]) -> None:
        """Each URL with a time at which its site said that there is no such page."""
        self._db.executemany(
            "INSERT INTO gone VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET time = max(time, excluded.time)",
            pages,
        )

    def _template(self, host: str) -> frozenset[int]:
        samples = self._db.execute("SELECT name, blocks FROM samples WHERE host = ?", (host,))
        return template_of((name, array("Q", blocks)) for name, blocks in samples)

    def choose_versions(self, since: float | None) -> int:
        """Choose each URL's latest item, and also its latest before `since`. Says how many."""
        run = self._db.execute
        run("CREATE TABLE latest (line INTEGER PRIMARY KEY)")
        newest = "SELECT url, line, max(time) FROM items WHERE time < ? GROUP BY url"
        run(f"INSERT INTO latest SELECT line FROM ({newest})", (float("inf"),))
        if since is not None:
            run(f"INSERT INTO earlier SELECT url, line FROM ({newest})", (since,))
        run("CREATE TABLE chosen AS SELECT line FROM latest UNION SELECT line FROM earlier")
        return int(run("SELECT count(*) FROM chosen").fetchone()[0])

    def chosen(self) -> Iterator[tuple[int, str]]:
        """The line and host of each chosen item, in order."""
        return self._db.execute("SELECT line, host FROM chosen JOIN items USING (line) ORDER BY 1")

    def add_documents(self, documents: list[tuple[int, bytes, str, str, int]]) -> None:
        """Each is a line, a packed Document, its content hash, its outline and its rank."""
        self._db.executemany("INSERT INTO bodies VALUES (?, ?)", (d[:2] for d in documents))
        self._db.executemany(
            "INSERT INTO documents SELECT line, ?, ?, ? FROM latest JOIN items USING (line) "
            f"WHERE line = ? AND {_GONE_AT} IS NULL",
            ((*document[2:], document[0]) for document in documents),
        )

    def document(self, line: int) -> Document | None:
        found = self._db.execute("SELECT body FROM bodies WHERE line = ?", (line,)).fetchone()
        return _DECODER.decode(found[0]) if found else None

    def cluster_copies(self) -> None:
        run = self._db.execute
        run("CREATE INDEX by_cluster ON documents (cluster, rank, line)")
        run(
            "CREATE TABLE suspects AS SELECT outline, cluster, line, min(rank) AS rank "
            "FROM documents WHERE outline IN (SELECT outline FROM documents GROUP BY outline "
            "HAVING count(DISTINCT cluster) > 1) GROUP BY cluster"
        )
        suspects = run("SELECT outline, cluster, line FROM suspects ORDER BY outline, rank")
        for _, group in groupby(suspects, key=lambda suspect: suspect[0]):
            originals = deque[Document](maxlen=_COMPARED)
            for _, cluster, line in group:
                document = self.document(line)
                assert document
                if original := next((o for o in originals if _is_copy(document, o)), None):
                    merged = original.row.content_hash, cluster
                    run("UPDATE documents SET cluster = ? WHERE cluster = ?", merged)
                else:
                    originals.append(document)

    def latest(self) -> Iterator[tuple[int, bool, float | None, int | None]]:
        """For each URL: its line, whether it is a copy, when it went, and its earlier line."""
        return self._db.execute(
            "SELECT latest.line, latest.line != (SELECT line FROM documents AS other "
            "WHERE other.cluster = documents.cluster ORDER BY rank, line LIMIT 1), "
            f"{_GONE_AT}, earlier.line FROM latest JOIN items USING (line) "
            "LEFT JOIN documents USING (line) LEFT JOIN earlier USING (url) ORDER BY 1"
        )

    def copies_of(self, line: int) -> list[str]:
        found = self._db.execute(
            "SELECT url FROM documents JOIN items USING (line) WHERE line != :line AND "
            "cluster = (SELECT cluster FROM documents WHERE line = :line) ORDER BY url",
            {"line": line},
        )
        return [url for (url,) in found]


def _is_copy(document: Document, other: Document) -> bool:
    is_hinted = (document.canonical or document.row.url) == (other.canonical or other.row.url)
    return is_near_copy(document.row.text, other.row.text, is_hinted=is_hinted)
