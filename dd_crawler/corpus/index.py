"""What an export knows of all its items, in a temporary SQLite database, so memory stays flat."""

import sqlite3
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import msgspec

from dd_crawler.corpus.copies import is_near_copy
from dd_crawler.corpus.documents import Document
from dd_crawler.corpus.folders import Visit
from dd_crawler.corpus.templates import HostProfile, template_of, usual_language

_COMPARED = 10  # earlier documents of the same outline
_LONGEST_GATE = 2000  # characters of main content
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    -- `is_old` says that it came before the latest run.
    CREATE TABLE items (line INTEGER PRIMARY KEY, url TEXT, host TEXT, time REAL, is_old INTEGER);
    CREATE TABLE visits (url TEXT, time REAL, found_page INTEGER, is_old INTEGER);
    CREATE TABLE temporary_redirects (url TEXT, location TEXT);
    CREATE TABLE behind_gates (url TEXT PRIMARY KEY);
    CREATE TABLE samples (host TEXT, name TEXT, blocks BLOB, language TEXT);
    CREATE INDEX samples_by_host ON samples (host);
    CREATE TABLE bodies (line INTEGER PRIMARY KEY, body BLOB);
    CREATE TABLE documents (
        line INTEGER PRIMARY KEY, hash TEXT, outline TEXT, rank INTEGER, refusal TEXT
    );
"""
# A snapshot is a table with one version of each URL. This says which items and visits each has.
_SNAPSHOTS = {"latest": "TRUE", "earlier": "is_old"}
_DECODER = msgspec.msgpack.Decoder(Document)
Sample = tuple[str, str, bytes, str | None]  # a page's host, name, blocks' hashes and language
# A line, its packed Document, its content hash, its outline, its rank and why it is not wanted.
Extracted = tuple[int, bytes, str, str, int, str | None]


class Version(NamedTuple):
    """A URL as one snapshot has it."""

    snapshot: str
    line: int
    content_hash: str | None
    refusal: str | None
    is_gone: bool
    is_copy: bool


class Index:
    """Items are known by their line's number, counted through all the files."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a file that SQLite deletes, however the process ends
        self._db.executescript(_SCHEMA)
        self.profile = lru_cache(1000)(self._profile)

    def close(self) -> None:
        self._db.close()

    def add_item(self, line: int, url: str, host: str, time: float, is_old: bool) -> None:
        self._db.execute(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?)", (line, url, host, time, is_old)
        )

    def add_samples(self, samples: Iterable[Sample]) -> None:
        self._db.executemany("INSERT INTO samples VALUES (?, ?, ?, ?)", samples)

    def add_visits(self, visits: Iterable[tuple[Visit, bool]]) -> None:
        """Each comes with whether it was before the latest run."""
        run = self._db.execute
        for visit, is_old in visits:
            if (found_page := visit.found_page) is not None:
                values = visit.url, visit.time, found_page, is_old
                run("INSERT INTO visits VALUES (?, ?, ?, ?)", values)
            elif visit.location:
                run("INSERT INTO temporary_redirects VALUES (?, ?)", (visit.url, visit.location))
        run("CREATE INDEX visits_by_url ON visits (url, time)")

    def add_page_behind_gate(self, url: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO behind_gates VALUES (?)", (url,))

    def refuse_gates(self) -> None:
        """A gate is a short page to which another redirected until the crawl had a cookie."""
        suspects = self._db.execute("""
            SELECT line, hash FROM latest JOIN documents USING (line)
            WHERE url NOT IN behind_gates
            AND url IN (SELECT location FROM temporary_redirects WHERE url IN behind_gates)
        """)
        self._db.execute("CREATE TABLE gates (hash TEXT)")
        for line, content_hash in suspects:
            if len(self.document(line).row.text) <= _LONGEST_GATE:
                self._db.execute("INSERT INTO gates VALUES (?)", (content_hash,))
        self._db.execute("UPDATE documents SET refusal = 'gate' WHERE hash IN gates")

    def _profile(self, host: str) -> HostProfile:
        samples = self._db.execute("SELECT * FROM samples WHERE host = ?", (host,)).fetchall()
        return HostProfile(
            template_of((name, array("Q", blocks)) for _, name, blocks, _ in samples),
            usual_language(language for *_, language in samples),
        )

    def choose_versions(self) -> int:
        """Fill the snapshots, and say how many items they need."""
        for snapshot, condition in _SNAPSHOTS.items():
            self._db.executescript(f"""
                CREATE TABLE {snapshot} (line INTEGER PRIMARY KEY, url TEXT, is_gone INTEGER);
                INSERT INTO {snapshot} SELECT line, url, coalesce((
                    SELECT NOT found_page FROM visits WHERE url = newest.url AND {condition}
                    AND time > newest.time ORDER BY time DESC LIMIT 1
                ), FALSE) FROM (
                    SELECT line, url, max(time) AS time FROM items WHERE {condition} GROUP BY url
                ) AS newest;
            """)
        run = self._db.execute
        run("CREATE INDEX earlier_by_url ON earlier (url)")
        run("CREATE TABLE chosen AS SELECT line FROM latest UNION SELECT line FROM earlier")
        return int(run("SELECT count(*) FROM chosen").fetchone()[0])

    def chosen(self) -> Iterator[tuple[int, str]]:
        """The line and host of each chosen item, in order."""
        return self._db.execute("SELECT line, host FROM chosen JOIN items USING (line) ORDER BY 1")

    def add_documents(self, documents: list[Extracted]) -> None:
        self._db.executemany("INSERT INTO bodies VALUES (?, ?)", (d[:2] for d in documents))
        self._db.executemany(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?)", ((d[0], *d[2:]) for d in documents)
        )

    def document(self, line: int) -> Document:
        (body,) = self._db.execute("SELECT body FROM bodies WHERE line = ?", (line,)).fetchone()
        return _DECODER.decode(body)

    def cluster_copies(self) -> None:
        """All copies of a document get one `cluster`, and the least `rank` stands for them."""
        for snapshot in _SNAPSHOTS:
            table = f"{snapshot}_clusters"
            self._db.executescript(f"""
                CREATE TABLE {table} (line INTEGER PRIMARY KEY, cluster, outline, rank);
                INSERT INTO {table} SELECT line, hash, outline, rank
                    FROM {snapshot} JOIN documents USING (line) WHERE NOT is_gone;
                CREATE INDEX {table}_index ON {table} (cluster, rank, line);
                DROP TABLE IF EXISTS suspects;
                CREATE TABLE suspects AS SELECT outline, cluster, line, min(rank) AS rank
                    FROM {table} WHERE outline IN (
                        SELECT outline FROM {table} GROUP BY 1 HAVING count(DISTINCT cluster) > 1
                    ) GROUP BY cluster;
            """)
            self._merge_near_copies(table)

    def _merge_near_copies(self, table: str) -> None:
        run = self._db.execute
        suspects = run("SELECT outline, cluster, line FROM suspects ORDER BY outline, rank, line")
        for _, group in groupby(suspects, key=lambda suspect: suspect[0]):
            originals = deque[Document](maxlen=_COMPARED)
            for _, cluster, line in group:
                document = self.document(line)
                if original := next((o for o in originals if _is_copy(document, o)), None):
                    merged = original.row.content_hash, cluster
                    run(f"UPDATE {table} SET cluster = ? WHERE cluster = ?", merged)
                else:
                    originals.append(document)

    def versions(self) -> Iterator[tuple[Version, Version | None]]:
        """Each URL as it is, and as it was before the latest run."""
        columns, joins = [], []
        for name in _SNAPSHOTS:
            columns.append(f"""
                {name}.line, {name}_document.hash, {name}_document.refusal, {name}.is_gone,
                {name}.line != (
                    SELECT line FROM {name}_clusters AS other
                    WHERE other.cluster = {name}_clusters.cluster ORDER BY rank, line LIMIT 1
                )""")
            joins.append(f"""
                LEFT JOIN documents AS {name}_document ON {name}_document.line = {name}.line
                LEFT JOIN {name}_clusters ON {name}_clusters.line = {name}.line""")
        for row in self._db.execute(
            f"SELECT {', '.join(columns)} FROM latest LEFT JOIN earlier USING (url) "
            f"{' '.join(joins)} ORDER BY latest.line"
        ):
            yield Version("latest", *row[:5]), Version("earlier", *row[5:]) if row[5] else None

    def copies_of(self, version: Version) -> list[str]:
        if version.is_copy:
            return []
        table = f"{version.snapshot}_clusters"
        found = self._db.execute(
            f"SELECT url FROM {table} JOIN items USING (line) WHERE line != :line AND "
            f"cluster = (SELECT cluster FROM {table} WHERE line = :line) ORDER BY url",
            {"line": version.line},
        )
        return [url for (url,) in found]


def _is_copy(document: Document, other: Document) -> bool:
    is_hinted = (document.canonical or document.row.url) == (other.canonical or other.row.url)
    return is_near_copy(document.row.text, other.row.text, is_hinted=is_hinted)
