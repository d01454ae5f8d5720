"""Hostile and broken replies, and where a crawl may connect."""

import asyncio
import gzip
import itertools
import resource
import ssl
import threading
import time
import zlib
from ipaddress import ip_network
from pathlib import Path
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings

from dd_crawler.errors import UserError
from dd_crawler.fetch.addresses import is_allowed, look_up
from dd_crawler.fetch.headers import read_headers
from dd_crawler.fetch.http import HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.worker.capacity import Capacity
from dd_crawler.worker.pacing import Pacer
from dd_crawler.worker.runtime import Runtime
from tests.support.servers import make_certificate, wait_until
from tests.support.web import Reply, page, redirect


def drip():
    while True:
        time.sleep(0.2)
        yield b"<p>"


def bomb():
    deflater = zlib.compressobj(wbits=31)
    yield deflater.compress(b"<p>") + deflater.flush(zlib.Z_FULL_FLUSH)
    yield from itertools.repeat(
        deflater.compress(b" " * 2**24) + deflater.flush(zlib.Z_FULL_FLUSH), 1000
    )


def test_hostile_replies_end_with_a_reason_under_a_memory_cap(cli, web):
    def endless(kind):
        return lambda _: Reply(itertools.repeat(b"<p>x</p>" * 8192), headers={"Content-Type": kind})

    gzipped = {"Content-Encoding": "gzip"}
    cases = {
        "/endless": (endless("text/html"), "too_large"),
        "/announced": (Reply(b"", headers={"Content-Length": 10**12}), "too_large"),
        "/bomb": (lambda _: Reply(bomb(), headers=gzipped), "too_large"),
        "/drip": (lambda _: Reply(drip()), "timeout"),
        "/video": (endless("video/mp4"), "not_a_page"),
        "/untyped": (Reply(b"\x89PNG\0\0", headers={"Content-Type": None}), "not_a_page"),
        "/nested": ("<div>" * 200_000, None),
        "/masked": ("<div></x>" * 200_000, None),
        "/corrupt": (Reply(b"not gzip at all", headers=gzipped), "broken_reply"),
        "/cut": (Reply(iter([b"<p>"]), headers={"Content-Length": 99}), "broken_reply"),
        "/headers": (Reply("", headers={"X-Long": "x" * 200_000}), "broken_reply"),
        "/error": (lambda _: Reply(itertools.repeat(b"x" * 65536), 404), "http_404"),
        "/links": (page(*(f"/{n}.png" for n in range(500))), None),
        "/fine": (Reply(gzip.compress(b"<p>fine"), headers=gzipped), None),
    }
    site = web.site({path: reply for path, (reply, _) in cases.items()})

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)

    cli.crawl(
        map(site, cases),
        DOWNLOAD_TIMEOUT=4,
        RETRY_TIMES=0,
        MAX_LINKS_PER_PAGE=100,
        popen={"preexec_fn": cap_memory},
    )
    assert {url: reason for url, (_, reason) in cli.outcomes().items()} == {
        site(path): reason for path, (_, reason) in cases.items()
    }
    assert cli.stats()["dropped"] == {"too_many_links": 400, "ending": 100}


def test_text_is_decoded_as_a_browser_would(cli, web):
    def typed(body, kind="text/html"):
        return Reply(body, headers={"Content-Type": kind})

    pages = {
        "/meta": typed('<meta charset="shift_jis"><p>日本語'.encode("shift_jis")),
        "/header": typed("<p>“€”".encode("cp1252"), "text/html; charset=ISO-8859-1"),
        "/mark": typed("<p>привет".encode("utf-16"), "text/html; charset=utf-8"),
        "/unknown": typed("<p>naïve".encode(), "text/html; charset=nonsense"),
    }
    site = web.site(pages)
    cli.crawl(map(site, pages), ITEM_TEXT=1)
    assert {item["url"].removeprefix(site.url): item["text"] for item in cli.items()} == {
        "/meta": "日本語", "/header": "“€”", "/mark": "привет", "/unknown": "naïve",
    }  # fmt: skip


def test_only_seed_hosts_and_allowed_networks_may_be_private(cli, web):
    inner = web.site({"/": page()}, host="127.0.0.1")
    allowed = web.site({"/": page()}, host="127.0.77.1")
    spellings = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]
    links = [f"http://{host}:{inner.port}/{n}" for n, host in enumerate(spellings)]
    site = web.site(
        {"/": page(*links, allowed("/"), "/out"), "/out": redirect(inner("/"))}, delay=1
    )
    via_robots = web.site({"/robots.txt": redirect(inner("/robots.txt")), "/": page()})
    cli.crawl([site("/"), via_robots("/")], workers=2, ALLOWED_NETWORKS="127.0.77.0/24")
    assert inner.hits == []
    assert cli.urls() == [site("/"), via_robots("/"), allowed("/")]
    assert [line["reason"] for line in cli.log()].count("address_refused") == len(links) + 1


@pytest.mark.parametrize(
    "address",
    [
        "0.0.0.0",
        "10.1.2.3",
        "100.64.0.1",
        "127.8.8.8",
        "169.254.1.1",
        "172.16.0.1",
        "192.168.1.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1%eth0",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::10.0.0.1",
    ],
)
def test_non_public_addresses_are_known(address):
    assert not is_allowed(address, ())
    assert is_allowed(address, (ip_network("0.0.0.0/0"), ip_network("::/0")))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_public_addresses_are_known(address):
    assert is_allowed(address, ())


def test_cookies_and_credentials_stay_on_their_site(cli, web):
    other = web.site({"/": page()})
    cookie = {"Set-Cookie": ["id=1", f"wide=1; Domain={other.host}"]}
    site = web.site({"/": Reply(page("/next", other("/")), headers=cookie), "/next": page()})
    (cli.folder / "headers.txt").write_text("Authorization: Bearer key\nAccept-Language\nde\n")
    cli.crawl([site("/")], HEADERS_FILE="headers.txt", ALLOWED_NETWORKS="127.0.0.0/8")
    sent = [
        [hit.headers[name] for name in ("Cookie", "Authorization", "Accept-Language")]
        for hit in (site.hits[-1], other.hits[-1])
    ]
    assert sent == [["id=1", "Bearer key", "de"], [None, None, "de"]]


def test_no_back_end_gets_credentials_for_http_once_the_host_had_https(tmp_path):
    (tmp_path / "headers.txt").write_text("Authorization: Bearer key\n")
    client = HttpClient(NetworkOptions(headers_file=str(tmp_path / "headers.txt")), {})
    urls = "http://a.test/", "https://a.test/", "http://a.test/"
    sent = ["Authorization" in client.headers.defaults_for(url, on_seed_host=True) for url in urls]
    assert sent == [True, True, False]


def test_header_files_as_browsers_copy_them(tmp_path):
    path = tmp_path / "headers.txt"
    path.write_text(
        "GET / HTTP/1.1\r\nHost: a\r\n:path: /\r\n\r\nReferer:\r\nhttp://a/b\r\nX-A: b: c\r\n",
        "utf-16",
    )
    assert read_headers(path) == {"Referer": "http://a/b", "X-A": "b: c"}
    path.write_text("X-A: 1\nnot a header\n")
    with pytest.raises(UserError, match="Line 2"):
        read_headers(path)


def test_certificates_are_verified(cli, web):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*make_certificate(cli.folder, "127.0.10.1"))
    right, wrong_name = web.site({"/": page()}, tls=tls), web.site({"/": page()}, tls=tls)
    cli.crawl([right("/"), wrong_name("/")], env={"SSL_CERT_FILE": "cert.pem"})
    assert cli.outcomes() == {
        right("/"): ("success", None),
        wrong_name("/"): ("failed", "bad_certificate"),
    }


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's socket tables")
def test_a_worker_listens_on_no_port(cli, web):
    site = web.site({"/": page()}, delay=30)
    pid = cli.worker([site("/")]).popen.pid
    wait_until(lambda: site.paths)
    own = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        row.split()
        for table in Path("/proc/net").glob("tcp*")
        for row in table.read_text().splitlines()[1:]
    ]
    states = [row[3] for row in rows if f"socket:[{row[9]}]" in own]
    assert states  # its connections to the site and to Redis
    assert "0A" not in states  # listening


@pytest.mark.parametrize("opening", ["<div>", "<ul><li>", "<table><tr><td>", "<b><blockquote>"])
def test_a_deeply_nested_page_is_scored_followed_and_exported(cli, web, opening):
    site = web.site({"/": opening * 20_000 + "A bird <a href=/next>nests</a>", "/next": page()})
    cli.run("run", site("/"), "--keywords", "bird", "--text")
    assert cli.urls() == [site("/"), site("/next")]
    assert "A bird" in cli.run("export", "out", "--all", "-o", "-").stdout


def test_slow_look_ups_do_not_wait_for_each_other(monkeypatch):
    together = threading.Barrier(40, timeout=30)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: [[0, 0, 0, "", [together.wait()]]])

    async def ask():
        return await asyncio.gather(*(look_up("localhost") for _ in range(40)))

    assert len({address for (address,) in asyncio.run(ask())}) == 40


def test_only_requests_that_wait_for_an_answer_make_way_for_more(monkeypatch):
    runtime = Runtime(SimpleNamespace(settings=Settings({"CONCURRENT_REQUESTS": 100})))
    runtime.has_our_downloader = True
    capacity = Capacity(runtime, SimpleNamespace(awaiting_addresses=0))
    capacity.in_progress = dict.fromkeys(range(100), time.monotonic() - 10)
    assert capacity.room() == 100
    monkeypatch.setattr(HttpClient, "transfers", 90)  # as on a slow link
    assert capacity.room() == 10


def test_a_burst_of_replies_goes_on_a_few_at_a_time():
    async def burst():
        pacer, passed = Pacer(), []
        tasks = [asyncio.create_task(pacer.admit(size)) for size in [10**7] + [1000] * 40]
        await asyncio.sleep(0)
        tasks.pop(5).cancel()
        while not all(task.done() for task in tasks):
            passed.append(sum(task.done() for task in tasks))
            await asyncio.sleep(0)
        return passed

    passed = asyncio.run(burst())
    assert next(filter(None, passed)) == 1
    assert max(later - earlier for earlier, later in itertools.pairwise(passed)) == 20
