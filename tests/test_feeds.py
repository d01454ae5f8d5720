"""Every kind of feed has every page, through kills and outages."""

import asyncio
import bz2
import csv
import gzip
import io
import json
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender, gzip_member
from dd_crawler.export.document import Document, Frame
from dd_crawler.extensions.feeds.urls import public, scrubbed
from tests.support.rclone import ENV, PASSWORD, Rclone
from tests.support.servers import wait_until
from tests.support.web import Reply, page

PLUGINS = "scrapy.extensions.postprocessing"
OWN = """
import json, os, pathlib
from scrapy.exporters import BaseItemExporter
from scrapy.extensions.feedexport import BlockingFeedStorage

class Storage(BlockingFeedStorage):
    def __init__(self, uri, feed_options=None):
        self.uri = uri

    def _store_in_thread(self, file):
        if os.path.exists("down"):
            raise RuntimeError(f"no answer from\\n{self.uri}")
        file.seek(0)
        pathlib.Path("own", self.uri.rpartition("/")[2]).write_bytes(file.read())

class AtTheEnd(BaseItemExporter):
    def __init__(self, file, **options):
        super().__init__(**options)
        self.file, self.items = file, []

    def export_item(self, item):
        self.items.append(item)

    def finish_exporting(self):
        self.file.write(json.dumps(self.items).encode())
"""


def urls_in(*paths):
    """Reads each as its name says, so it has to be valid."""
    urls = []
    for path in paths:
        data, endings = path.read_bytes(), path.suffixes
        if endings[-1] in (".gz", ".bz2"):
            data = {".gz": gzip, ".bz2": bz2}[endings.pop()].decompress(data)
        if endings[-1] == ".xml":
            items = [{"url": item.findtext("url")} for item in ElementTree.fromstring(data)]
        elif endings[-1] == ".csv":
            items = csv.DictReader(io.StringIO(data.decode(), newline=""))
        else:
            items = map(json.loads, data.splitlines()) if endings[-1] == ".jl" else json.loads(data)
        urls += [item["url"] for item in items]
    return sorted(urls)


class Chain:
    """Pages /0 to /5, one after the other. /3 is not answered until `gate` is set."""

    def __init__(self, cli, web):
        self.cli, self.gate = cli, threading.Event()
        self.site = web.site({f"/{n}": self._page for n in range(6)})
        self.urls = [self.site(f"/{n}") for n in range(6)]
        (cli.folder / "seeds.txt").write_text(self.urls[0])

    def _page(self, hit):
        if hit.path == "/3":
            self.gate.wait(120)
        html = page(f"/{min(5, int(hit.path[1:]) + 1)}", text='a,"b"\n\x0b]</items>')
        return Reply(html, headers={"1st!": "odd"})

    def start(self, *arguments, **settings):
        settings |= {"LEASE_TIMEOUT": 2, "RESPONSE_LOG_FILE": "out/all.log.jl", "env": ENV}
        return self.cli.start(
            "crawl", "dd_crawler", "-a", "seeds=seeds.txt", *arguments, **settings
        )

    def half(self, *arguments, **settings):
        """A worker that has ended the leases of three pages, and waits for the fourth."""
        worker = self.start(*arguments, **settings)
        wait_until(lambda: worker.popen.poll() is not None or "/3" in self.site.paths, 120)
        assert worker.popen.poll() is None, worker.stderr
        log = self.cli.folder / "out/all.log.jl"
        wait_until(lambda: log.read_text().count("\n") >= 3, 120)
        wait_until(lambda: self.cli.stats()["items"] >= 3, 120)
        return worker

    def kill(self, worker):
        worker.popen.kill()
        worker.popen.wait()
        self.gate.set()


@pytest.fixture
def chain(cli, web):
    made = Chain(cli, web)
    yield made
    made.gate.set()


@pytest.fixture(params=["ftp", "s3"])
def server(request, tmp_path_factory):
    with Rclone(request.param, tmp_path_factory.mktemp("remote") / "root") as started:
        yield started


def assert_no_password(cli, redis_server):
    files = [path for path in cli.folder.rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in bytes(path) + path.read_bytes()] == []
    client = redis_server.client
    readers = {b"hash": client.hgetall, b"string": client.get}
    for key in client.scan_iter():
        assert PASSWORD not in str((key, readers.get(client.type(key), str)(key)))


def test_local_feeds_are_valid_after_a_kill_and_are_resumed(cli, chain):
    feeds = {name: {} for name in ("a.json", "a.xml", "a.csv", "gzip:b.json", "gzip:b.csv")}
    feeds["c.json"] = {"indent": 2}
    feeds["c.xml.bz2"] = {"format": "xml", "postprocessing": [f"{PLUGINS}.Bz2Plugin"]}
    feeds["c.json.gz"] = {"format": "json", "postprocessing": [f"{PLUGINS}.GzipPlugin"]}
    paths = [cli.folder / (f"{n[5:]}.gz" if n.startswith("gzip:") else n) for n in feeds]
    feeds["batches/%(batch_id)d.json"] = {"batch_item_count": 2, "mode": "overwrite"}

    def contents():
        return [urls_in(path) for path in paths] + [urls_in(*cli.folder.glob("batches/*"))]

    chain.kill(chain.half(FEEDS=json.dumps(feeds)))
    assert contents() == [chain.urls[:3]] * len(feeds)
    chain.start(FEEDS=json.dumps(feeds)).wait()
    assert contents() == [chain.urls] * len(feeds)


def test_a_remote_feed_loses_nothing_to_outages_a_kill_and_a_stop(cli, chain, server, redis_server):
    (server.files / "b.jl").write_text('{"url": "of another crawl"}\n')
    command = [f"-o{server.url}/{name}" for name in ("a.json", "b.jl", "c.jl.gz")]
    talkative = {"LOG_LEVEL": "DEBUG", **server.settings}
    server.stop()
    assert "Cannot deliver" in chain.start(*command, **server.settings).error()
    assert chain.site.hits == []

    server.start()
    chain.kill(chain.half(*command, **talkative))
    assert_no_password(cli, redis_server)
    chain.start(*command, MAX_PAGES=4, **talkative).wait()
    assert urls_in(server.files / "a.json") == chain.urls[:4]

    server.stop()
    failed = chain.start(*command, MAX_PAGES=0, **server.settings).wait(status=1)
    assert "Cannot deliver" in failed.stderr.splitlines()[-1]
    assert "Traceback" not in failed.stderr
    assert "Finished" not in failed.stderr

    server.start()
    chain.start(*command, **talkative).wait()
    assert {path.name: urls_in(path) for path in server.files.iterdir()} == {
        "b.jl": ["of another crawl"],
        **dict.fromkeys(("a.json", "b.2.jl", "c.jl.gz"), chain.urls),
    }
    assert not (cli.folder / ".dd-spool").exists()
    assert_no_password(cli, redis_server)


def test_a_worker_delivers_what_a_killed_one_left_and_replaces_none_of_it(cli, chain, server):
    (server.files / "a.jl").write_text('{"url": "of another crawl"}\n')
    batches = {f"{server.url}/batch-%(batch_id)d.jl": {"batch_item_count": 2}}
    command, given = ("-O", f"{server.url}/a.jl"), {"FEEDS": json.dumps(batches), **server.settings}
    first = chain.half(*command, **given)
    second = chain.start(*command, **given)
    wait_until(lambda: len(list(cli.folder.glob(".dd-spool/*/*/state.json"))) >= 2)
    wait_until(lambda: len(cli.stats()["workers"]) == 2)
    chain.kill(first)
    second.wait()
    assert urls_in(*server.files.glob("a*")) == urls_in(*server.files.glob("batch*")) == chain.urls


def test_users_own_storages_and_exporters(cli, chain, redis_server):
    (cli.folder / "mine.py").write_text(OWN)
    (cli.folder / "own").mkdir()
    (cli.folder / "down").touch()
    feeds = {f"own://ann:{PASSWORD}@place/a.xml": {}, "whole.json": {"format": "whole"}}
    given = {"FEED_STORAGES": '{"own": "mine.Storage"}', "FEEDS": json.dumps(feeds)}
    given["FEED_EXPORTERS"] = '{"whole": "mine.AtTheEnd"}'
    chain.kill(chain.half(**given))
    last = chain.start(**given).wait(status=1).stderr.splitlines()[-1]
    assert "Cannot deliver own://place/a.xml (RuntimeError: no answer from own://ann:***@" in last
    elsewhere = chain.start("-o", "other.jl").wait()
    assert "Items for own://place/a.xml are still in" in elsewhere.stderr
    (cli.folder / "down").unlink()
    chain.start(**given).wait()
    assert urls_in(cli.folder / "own/a.xml") == urls_in(cli.folder / "whole.json") == chain.urls
    assert_no_password(cli, redis_server)


@pytest.mark.parametrize(
    ("output", "named"),
    [
        ("", "stored nowhere"),
        (f"-o ftp://ann:a.{PASSWORD}@127.0.0.1", "format"),
        (f"-o ftp://ann:{PASSWORD}/x@127.0.0.1/a.jl", "%XX"),
        (f"-o sftp://ann:{PASSWORD}@127.0.0.1/a.jl", "no storage for sftp"),
        (f"-o ftp://ann:{PASSWORD}@127.0.0.1/%(what)s.jl", "placeholder"),
        ("-o other.json", "cannot be appended to"),
    ],
)
def test_an_output_that_cannot_be_used_costs_no_page(cli, chain, output, named):
    (cli.folder / "other.json").write_text('{"of": "another program"}')
    error = cli.start("crawl", "dd_crawler", "-a", "seeds=seeds.txt", *output.split()).error()
    assert named in error
    assert PASSWORD not in error
    assert chain.site.hits == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("what", ["FEEDS", "RESPONSE_LOG_FILE", "WARC_FILE", "LOG_FILE"])
def test_a_full_disk_is_named_and_costs_no_page(cli, chain, what):
    chain.gate.set()
    (cli.folder / "full.gz").symlink_to("/dev/full")
    value = '{"full.gz": {"format": "json"}}' if what == "FEEDS" else "full.gz"
    failed = cli.worker(chain.urls[:1], **{what: value}, LOG_LEVEL="INFO").wait(status=1)
    assert "the disk at /dev is full" in failed.stderr.splitlines()[-1]
    assert "Traceback" not in failed.stderr
    assert what == "LOG_FILE" or cli.stats()["items"] == 0
    (cli.folder / "full.gz").unlink()
    cli.crawl(chain.urls[:1], **{what: value})
    assert sorted(set(cli.urls())) == chain.urls


def test_a_pipelines_full_disk_fails_no_page(cli, chain):
    chain.gate.set()
    (cli.folder / "p.py").write_text("def process_item(item): raise OSError(28, 'No space')")
    failed = cli.worker(chain.urls[:1], PIPELINE_FILE="p.py").wait(status=1)
    assert "its disk is full" in failed.stderr.splitlines()[-1]
    assert cli.log() == []
    (cli.folder / "p.py").write_text("def process_item(item): return item")
    cli.crawl(chain.urls[:1], PIPELINE_FILE="p.py")
    assert cli.urls() == chain.urls


def test_compressed_standard_output_has_all_that_is_done(cli, chain):
    feeds = {"stdout:": {"format": "jl", "postprocessing": [f"{PLUGINS}.Bz2Plugin"]}}
    chain.kill(chain.half(FEEDS=json.dumps(feeds)))
    assert urls_in((cli.folder / "0.stdout").rename(cli.folder / "a.jl.bz2")) == chain.urls[:3]


class _Killed(BaseException):
    pass


@pytest.mark.parametrize("compress", [None, gzip_member])
@settings(max_examples=25)
@given(cut=st.floats(0, 1), earlier=st.lists(st.integers(), max_size=2), full=st.booleans())
def test_a_commit_to_a_document_that_is_cut_anywhere_is_undone(
    tmp_path, compress, cut, earlier, full
):
    path, frame = tmp_path / "a.json", Frame(b"[\n", b",\n", b"\n]")
    path.unlink(missing_ok=True)

    def content():
        return json.loads(gzip.decompress(path.read_bytes()) if compress else path.read_bytes())

    class Torn(Document):
        def _write(self, data):
            super()._write(data[: int(cut * len(data))])
            raise OSError(28, "No space left on device") if full else _Killed

    async def add(kind, records):
        file = kind(path, frame, compress)
        for record in records:
            file.write(json.dumps(record).encode())
        await file.finish()

    asyncio.run(add(Document, earlier))
    with pytest.raises(UserError if full else _Killed):
        asyncio.run(add(Torn, ["torn", "too"]))
    assert not full or content() == earlier
    asyncio.run(add(Document, ["last"]))
    assert content() == [*earlier, "last"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("old", ["", "0\n"])
def test_workers_that_replace_one_file_keep_each_others_items(tmp_path, old):
    (tmp_path / "a.jl").write_text(old)

    async def write():
        for number, file in enumerate([Appender(tmp_path / "a.jl", overwrite=True) for _ in "ab"]):
            file.write_json(number + 10)
            await file.finish()

    asyncio.run(write())
    assert (tmp_path / "a.jl").read_text() == "10\n11\n"


@given(st.text("ab:@/%?#1.", max_size=6))
def test_no_password_is_shown(more):
    uri = f"ftp://ann:zz{more}zz@host:21/a.jl"
    assert public(uri) == "ftp://host:21/a.jl"
    assert "zz" not in scrubbed(f"cannot use {uri}", uri)
