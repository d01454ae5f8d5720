import asyncio
import gzip
import random
import subprocess
import sys

from warcio.archiveiterator import ArchiveIterator

from dd_crawler.export.warc import Capture, WarcFile
from dd_crawler.records import Reply as Answer
from tests.support.servers import wait_until
from tests.support.web import Reply, page, tree

NOW = "2026-01-01T00:00:00.000001Z"


def records(path):
    """Each record as (WARC headers, HTTP headers, body), once `warcio check` has passed."""
    check = [sys.executable, "-m", "warcio.cli", "check", "-v", path]
    checked = subprocess.run(check, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, ""), checked.stdout
    with path.open("rb") as file:
        found = [
            (record.rec_headers, record.http_headers, record.content_stream().read())
            for record in ArchiveIterator(file)
        ]
    assert checked.stdout.count("digest pass") == len(found)
    return found


def append(path, *captures):
    file = WarcFile(str(path))
    for capture in captures:
        file.add(capture)
    asyncio.run(file.finish())


def test_a_killed_worker_loses_no_record(cli, web):
    latin = page("/0", text="café").encode("latin-1")
    headers = {"Content-Type": "text/html; charset=latin-1", "Content-Encoding": "gzip"}
    headers |= {"Set-Cookie": ["a=secret", "b=secret"], "X-Name": "caf\xe9"}
    site = web.site(tree(60) | {"/": Reply(gzip.compress(latin), headers=headers)}, delay=0.05)
    settings = {"WARC_FILE": "out/all.warc", "LEASE_TIMEOUT": 2}
    victim, log = cli.worker([site("/")], **settings), cli.folder / "out/0.log.jl"
    wait_until(lambda: log.exists() and log.read_bytes().count(b"\n") > 5)
    victim.popen.kill()
    cli.crawl(**settings)

    found = records(cli.folder / "out/all.warc.gz")
    assert found[0][0]["WARC-Type"] == "warcinfo"
    assert {warc.protocol for warc, _, _ in found} == {"WARC/1.1"}
    pages = {warc["WARC-Target-URI"]: (http, body) for warc, http, body in found if http}
    assert set(pages) == {site(path) for path in site.pages}
    http, body = pages[site("/")]
    assert (http.statusline, body) == ("200 OK", latin)
    assert (http["Content-Encoding"], http["X-Crawler-Content-Encoding"]) == (None, "gzip")
    assert http["Content-Length"] == str(len(latin))
    assert [value for name, value in http.headers if name == "Set-Cookie"] == ["a=", "b="]


def test_a_torn_record_is_cut_off(tmp_path):
    path, draw = tmp_path / "a.warc.gz", random.Random(0)
    captures = [
        Capture(Answer(f"http://a.com/{n}", 200, [], draw.randbytes(2000 * n)), NOW)
        for n in range(3)
    ]
    append(path, *captures)
    path.write_bytes(path.read_bytes()[:-100])
    append(path, Capture(Answer("http://a.com/js", 200, [], b"<p>"), NOW, "text/html"))
    pages = [record for record in records(path) if record[0]["WARC-Target-URI"]]
    assert [(warc["WARC-Type"], len(body)) for warc, _, body in pages] == [
        ("response", 0),
        ("response", 2000),
        ("resource", 3),
    ]


def test_an_unwritable_file_stops_the_crawl_before_any_fetch(cli, web):
    site = web.site({"/": page()})
    (cli.folder / "file").touch()
    assert "Cannot write file/a.warc.gz" in cli.worker([site("/")], WARC_FILE="file/a.warc").error()
    assert site.hits == []
