"""Writing rows as Parquet, JSON lines, CSV or Markdown files. A failure leaves nothing behind."""

import csv
import gzip
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import orjson

from dd_crawler.cells import inert
from dd_crawler.errors import UserError
from dd_crawler.urls import digest

Rows = Iterable[dict[str, Any]]
Writer = Callable[[Path, Rows, list[str]], None]
_ROW_GROUP_CHARACTERS = 2**24
_ROW_GROUP_ROWS = 20_000
_DUCKDB_MAX_LINE = 1_990_000  # bytes
_MARKER = ".dd-crawler-export"  # only a folder that has this file is ever replaced
_LONGEST_NAME = 50  # characters, of up to four bytes


def write(target: Path, rows: Rows, columns: list[str]) -> None:
    """The name's ending gives the format. With none it is a folder; `-` is standard output."""
    if str(target) == "-":
        _dump_lines(sys.stdout.buffer, rows)
        sys.stdout.flush()
        return
    writer = _writer_for(target)
    if writer is _write_markdown and "markdown" not in columns:
        raise UserError("A list of sites is one file: end -o in .csv, .jsonl or .parquet")
    try:
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as drafts:
            writer(draft := Path(drafts, target.name), rows, columns)
            if draft.is_dir() and target.exists():
                shutil.rmtree(target)
            draft.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {target} ({error.strerror or error}): check -o") from None


def _writer_for(target: Path) -> Writer:
    name = target.name.lower()
    for endings, writer in _WRITERS.items():
        if name.endswith(endings):
            return writer
    if target.suffix and not target.is_dir():
        raise UserError(
            f"Cannot export to {target.suffix}: end -o in .parquet, .jsonl, .jsonl.gz or .csv, or "
            "name a folder for Markdown files"
        )
    if target.is_file() or (any(target.glob("*")) and not (target / _MARKER).exists()):
        raise UserError(f"{target} is in use, and is no earlier export: name a new folder")
    return _write_markdown


def _dump_lines(file: IO[bytes] | gzip.GzipFile, rows: Rows) -> None:
    for row in rows:
        file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))


def _write_lines(path: Path, rows: Rows, columns: list[str]) -> None:
    with gzip.open(path, "wb", 2) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        _dump_lines(file, rows)


def _write_csv(path: Path, rows: Rows, columns: list[str]) -> None:
    longest = 0
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            start = file.tell()
            cells = (" ".join(cell) if isinstance(cell, list) else cell for cell in row.values())
            writer.writerow(map(inert, cells))
            longest = max(longest, file.tell() - start)
    if longest > _DUCKDB_MAX_LINE:
        print(
            f"A row has {longest:,} bytes: DuckDB needs max_line_size={2 * longest} for this CSV "
            "file, and nothing for .parquet",
            file=sys.stderr,
        )


def _write_parquet(path: Path, rows: Rows, columns: list[str]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = {"score": pa.float64(), "copies": pa.list_(pa.string())}
    types |= {"weight": pa.float64(), "pages": pa.int64(), "relevant_pages": pa.int64()}
    schema = pa.schema([(name, types.get(name, pa.string())) for name in columns])
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for group in _row_groups(rows):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _row_groups(rows: Rows) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += len(row.get("markdown", ""))
        if size > _ROW_GROUP_CHARACTERS or len(group) >= _ROW_GROUP_ROWS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write_markdown(folder: Path, rows: Rows, columns: list[str]) -> None:
    """A file for each row, with its other columns as front matter. JSON values are valid YAML."""
    folder.mkdir()
    (folder / _MARKER).touch()
    for row in rows:
        url = row["url"]
        name = f"{_plain_name(unquote(url.split('/', 3)[-1])) or 'index'}-{digest(url).hex()[:10]}"
        path = folder / (_plain_name(row["site"]) or "site") / f"{name}.md"
        path.parent.mkdir(exist_ok=True)
        shown = (name for name in columns if name not in ("text", "markdown"))
        matter = "".join(f"{name}: {orjson.dumps(row[name]).decode()}\n" for name in shown)
        path.write_text(f"---\n{matter}---\n\n{row['markdown']}\n", encoding="utf-8")


def _plain_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text)[-_LONGEST_NAME:].strip("-.")


_WRITERS: dict[tuple[str, ...], Writer] = {
    (".parquet",): _write_parquet,
    (".jsonl", ".jl", ".ndjson", ".jsonl.gz", ".jl.gz", ".ndjson.gz"): _write_lines,
    (".csv",): _write_csv,
}
