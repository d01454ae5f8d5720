"""Reading CDR items of any version from files, without holding more than a batch."""

import codecs
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import msgspec

from dd_crawler.errors import UserError
from dd_crawler.urls import resolve

NOT_HTML = ("text/plain", "text/markdown", "text/csv", "application/json", "application/pdf")
_BATCH_BYTES = 2**21
_BATCH_LINES = 500
_PATTERNS = ("*.jl", "*.jl.gz", "*.jsonl", "*.jsonl.gz")
_NOT_ITEMS = (".log.jl", ".log.jl.gz", "runs.jl")


class Item(msgspec.Struct, dict=True):
    """The content stays undecoded until it is needed. CDR 2 has the last two fields.

    A pipeline may have removed any field but `url`, or given it another type.
    """

    url: str
    raw_content: msgspec.Raw = msgspec.Raw()
    text: msgspec.Raw = msgspec.Raw()
    content_type: Any = None
    timestamp_crawl: str | None = None
    title: Any = None
    author: Any = None
    published: Any = None
    response_headers: Any = None
    metadata: Any = None
    extracted_metadata: Any = None
    timestamp: float | None = None  # milliseconds

    @cached_property
    def resolved_url(self) -> str:
        """Empty if `url` is no http(s) URL, which `decode` refuses."""
        return resolve(self.url) or ""

    @property
    def has_content(self) -> bool:
        """Whether `content` is not empty, without decoding it."""
        start = bytes(memoryview(self.raw_content)[:2])
        return start.startswith(b'"') and start != b'""'

    @property
    def content(self) -> str:
        return _string(self.raw_content)

    @property
    def plain_text(self) -> str:
        """What `run --text` added."""
        return _string(self.text)

    @property
    def media_type(self) -> str:
        given = self.content_type if isinstance(self.content_type, str) else ""
        return given.partition(";")[0].strip().lower() or "text/html"

    @property
    def facts(self) -> dict[str, Any]:
        facts = self.metadata or self.extracted_metadata
        return facts if isinstance(facts, dict) else {}

    @property
    def headers(self) -> dict[str, Any]:
        return self.response_headers if isinstance(self.response_headers, dict) else {}

    @cached_property
    def fetched_at(self) -> float:
        if not self.timestamp_crawl:
            return (self.timestamp or 0) / 1000
        time = datetime.fromisoformat(self.timestamp_crawl)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()

    @property
    def score(self) -> float | None:
        return self._number("page_score")

    @property
    def classifier_score(self) -> float | None:
        """In a crawl with a classifier, the score before any topic or label had moved it."""
        return self._number(
            "classifier_score" if "classifier_score" in self.facts else "page_score"
        )

    @property
    def html(self) -> str:
        """The page, or a page that has a document's title and text."""
        content = self.content
        if content and self.media_type not in NOT_HTML:
            return content
        title = self.title if isinstance(self.title, str) else ""
        return f"<title>{escape(title)}</title><p>{escape(content or self.plain_text)}"

    def _number(self, name: str) -> float | None:
        score = self.facts.get(name)
        return float(score) if isinstance(score, int | float) and abs(score) < 1e300 else None

    def header(self, name: str) -> str:
        headers = self.headers.items()
        return next((str(value) for key, value in headers if key.lower() == name), "")


_DECODER = msgspec.json.Decoder(Item)


def decode(line: bytes) -> Item | None:
    """None if the line is no item."""
    try:
        try:
            item = _DECODER.decode(line.removeprefix(codecs.BOM_UTF8))
        except ValueError:
            item = _DECODER.decode(_strict_json(line))
        is_item = bool(item.raw_content or item.fetched_at) and 0 <= item.fetched_at < 1e11
        return item if is_item and item.resolved_url else None
    except (ValueError, RecursionError):
        return None


def _strict_json(data: bytes) -> bytes:
    """Python's own encoder also writes NaN, and halves of surrogate pairs."""
    value = json.loads(data.decode("utf-8-sig", "replace"), parse_constant=lambda _: None)
    text = json.dumps(value, ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _string(raw: msgspec.Raw) -> str:
    try:
        value = msgspec.json.decode(raw) if raw else None
    except ValueError:
        value = json.loads(_strict_json(bytes(raw)))
    return value if isinstance(value, str) else ""


def item_files(sources: Iterable[Path]) -> list[Path]:
    files = []
    for source in sources:
        if not source.exists():
            raise UserError(f"There is no {source}: give an output folder, or files of items")
        found = [source]
        if source.is_dir():
            found = sorted(source.glob("worker-*_items.jl*")) or sorted(
                path
                for pattern in _PATTERNS
                for path in source.glob(pattern)
                if not path.name.endswith(_NOT_ITEMS)
            )
        if not found:
            raise UserError(f"{source} has no items: give the folder that `run -o` named")
        files += found
    return list(dict.fromkeys(files))


def batches(
    lines: Iterable[tuple[Any, bytes]], least_bytes: int = _BATCH_BYTES
) -> Iterator[list[tuple[Any, bytes]]]:
    """Lines, each with a label, in batches that by default are worth sending to another process."""
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1])
        if size >= least_bytes or len(batch) >= _BATCH_LINES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
