"""Finding a stored page's content again in the file of items that has it."""

import asyncio
import gzip
import json
from contextlib import closing

import orjson
import pytest

from dd_crawler.corpus.items import decode
from dd_crawler.corpus.lines import placed_lines
from dd_crawler.export.appender import Appender
from dd_crawler.records import Candidate
from dd_crawler.refresh.store import StoredPage, StoredPages, content_entry
from tests.support.articles import paragraph

PAGES = {f"http://a.example/{n}": f'<p lang="é">{paragraph(n) * 200}\n' for n in range(40)}


def lines(pages=PAGES, dumps=orjson.dumps):
    return [dumps({"url": url, "raw_content": html}) + b"\n" for url, html in pages.items()]


def in_members(text, size):
    return b"".join(gzip.compress(text[n : n + size], 1) for n in range(0, len(text), size))


def store_of(path):
    with closing(StoredPages(path.with_name("pages.sqlite"))) as pages:
        for place, line in placed_lines(path):
            if item := decode(line):
                entry = content_entry(item, path, place)
                pages.add([StoredPage(Candidate(item.url), 1, {}, entry)])
    return closing(StoredPages(path.with_name("pages.sqlite")))


def contents(pages):
    return {page.candidate.url: pages.content_of(page.candidate.url, "other") for page in pages}


FILES = {
    "plain.jl": lambda: b"\n".join(lines()).rstrip(),
    "escaped.jl": lambda: b"".join(lines(dumps=lambda item: json.dumps(item).encode())),
    "a-member-a-line.jl.gz": lambda: b"".join(map(gzip.compress, lines())),
    "one-member.jl.gz": lambda: gzip.compress(b"".join(lines()), 1),
    "members-that-cut-lines.jl.gz": lambda: in_members(b"".join(lines()), 50_000),
    "damaged.jl.gz": lambda: b"\x1f\x8b\x08 damaged".join(map(gzip.compress, lines())),
}


@pytest.mark.parametrize("name", FILES)
def test_each_page_is_found_again(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name]())
    with store_of(path) as pages:
        assert contents(pages) == PAGES


def test_pages_are_found_after_a_worker_has_repaired_a_torn_member(tmp_path):
    path = tmp_path / "items.jl.gz"
    path.write_bytes(gzip.compress(b"".join(lines()), 1)[:-100])
    with store_of(path) as pages:
        appender = Appender(path, gzipped=True)
        appender.write_json({"url": "http://a.example/new"})
        asyncio.run(appender.finish())
        assert contents(pages) == dict(list(PAGES.items())[:-1])


def test_only_a_page_deep_in_a_member_is_copied(tmp_path):
    long = {"http://a.example/long": "x" * 2**23, "http://a.example/deep": "<p>Deep"}
    (path := tmp_path / "items.jl.gz").write_bytes(gzip.compress(b"".join(lines(long)), 1))
    with store_of(path) as pages:
        path.unlink()
        assert contents(pages) == long | {"http://a.example/long": None}


def test_a_page_that_is_the_same_needs_no_item(tmp_path):
    (path := tmp_path / "items.jl").write_bytes(b"".join(lines()))
    with store_of(path) as pages:
        path.unlink()
        assert {url: pages.content_of(url, html) for url, html in PAGES.items()} == PAGES


def test_an_item_that_has_taken_anothers_place_is_not_taken_for_it(tmp_path):
    (path := tmp_path / "items.jl").write_bytes(b"".join(lines()))
    with store_of(path) as pages:
        path.write_bytes(b"".join(lines()[1:]))
        assert set(contents(pages).values()) == {None}
