"""Output files after a kill, and with several writers."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from tests.support.cli import read_lines

NAMES = ["items.jl", "items.jl.gz"]


def append(path, *commits):
    async def write():
        file = Appender(path, gzipped=path.suffix == ".gz")
        for records in commits:
            for record in records:
                file.write_json(record)
            await file.commit()
        await file.finish()

    asyncio.run(write())


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=40)
@given(cut=st.floats(0, 1), torn=st.lists(st.text(), min_size=1, max_size=5))
def test_a_tail_torn_anywhere_is_mended_and_no_commit_is_lost(tmp_path, name, cut, torn):
    path, torn = tmp_path / name, [{"text": text} for text in torn]
    path.unlink(missing_ok=True)
    append(path, [{"n": 1}], [{"n": 2}])
    committed = path.stat().st_size
    append(path, torn)
    path.write_bytes(path.read_bytes()[: committed + int(cut * (path.stat().st_size - committed))])
    append(path, [{"n": 3}])
    first, second, *kept, last = read_lines(path)
    assert [first, second, last] == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert kept == torn[: len(kept)]


def test_the_whole_lines_of_another_programs_torn_gzip_are_kept(tmp_path):
    path = tmp_path / "items.jl.gz"
    lines = b"".join(json.dumps({"n": n}).encode() + b"\n" for n in range(50_000))
    path.write_bytes(gzip.compress(lines)[:-1000])
    append(path, ["new"])
    *kept, last = read_lines(path)
    assert (kept, last) == ([{"n": n} for n in range(len(kept))], "new")
    assert len(kept) > 49_000


@pytest.mark.parametrize("name", NAMES)
def test_writers_share_a_file(tmp_path, name):
    def write(writer):
        append(tmp_path / name, *([[writer, n, "x" * 100_000]] for n in range(15)))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(4)))
    written = sorted(record[:2] for record in read_lines(tmp_path / name))
    assert written == [[writer, n] for writer in range(4) for n in range(15)]


def test_plain_and_gzipped_records_are_never_mixed(tmp_path):
    (tmp_path / "items.jl.gz").write_text("{}\n")
    with pytest.raises(UserError, match="not gzipped"):
        append(tmp_path / "items.jl.gz", [1])
