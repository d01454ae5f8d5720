"""HTTP as servers really speak it: what is whole is kept, and nothing else."""

import asyncio
import gzip
import random
import time
import zlib

import brotli
import pytest

from dd_crawler.fetch import body as bodies
from dd_crawler.fetch.codings import zstd
from dd_crawler.fetch.http import Fetch, HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import Reply
from dd_crawler.worker.requests import redirect_target, response_from
from tests.support import web as sites
from tests.support.proxies import Socks5
from tests.support.raw import HANG, RESET, RawServer, fetch_all, head, result_of

TEXT = b"<html><p>" + random.Random(1).randbytes(3000).hex().encode()  # nothing marks its end
PAGE = TEXT + b"</html>\n"
HTML, CHUNKED = b"Content-Type: text/html", b"Transfer-Encoding: chunked"
LENGTH = b"Content-Length: %d" % len(TEXT)
ZIPPED = gzip.compress(TEXT, mtime=0)
CODED = {
    b"gzip": ZIPPED,
    b"X-GZip": ZIPPED,
    b"deflate": zlib.compress(TEXT),
    b"Deflate": zlib.compress(TEXT)[2:-4],
    b"br": brotli.compress(TEXT),
    b"zstd": zstd.compress(TEXT),
    b"gzip, gzip": gzip.compress(ZIPPED, mtime=0),
    b"gzip,gzip": ZIPPED,
    b"gzip\r\nContent-Encoding: br": brotli.compress(ZIPPED),
    b"identity, gzip": ZIPPED,
    b"GZIP": gzip.compress(TEXT[:900]) + gzip.compress(TEXT[900:]),
    b"ZSTD": zstd.compress(TEXT[:900]) + zstd.compress(TEXT[900:]),
}


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def answered(*parts, **settings):
    with RawServer(*parts) as server:
        return fetch_all(server.url, **settings)[0]


@pytest.mark.parametrize("coding", CODED)
def test_a_coded_body_is_whole_if_its_stream_ends_whatever_its_length_says(coding):
    data, lines = CODED[coding], (HTML, b"Content-Encoding: " + coding)
    assert answered(head(*lines) + data).body == TEXT
    assert answered(head(*lines, LENGTH) + data).body == TEXT
    assert answered(head(*lines) + data + b"\n<!-- 0.02 s -->").body == TEXT
    for part in (data[: len(data) // 2], data[:3]):
        for framing in ((), (b"Content-Length: %d" % len(part),)):
            error = answered(head(*lines, *framing) + part)
            assert (error.reason, error.retry) == ("broken_reply", True)


@pytest.mark.parametrize(
    "parts",
    [
        (head(HTML) + TEXT, RESET),
        (head(HTML, LENGTH) + TEXT[:-1],),
        (head(HTML, CHUNKED) + chunk(TEXT),),
        (head(HTML, b"no colon") + TEXT, RESET),
        (head(HTML, b"no colon", LENGTH) + TEXT[:-1],),
        (head(HTML)[:-4],),
        (head(HTML, b"Content-Encoding: gzip"),),
        (head(HTML, b"Content-Encoding: gzip") + ZIPPED[:-8] + bytes(8),),
        (head(HTML, b"Content-Encoding: compress") + b"\x1f\x9d\x90\x01\x02",),
        (head(HTML, LENGTH, b"Content-Length: 5") + TEXT,),
    ],
)
def test_a_cut_off_or_undecoded_reply_is_one_to_retry(parts):
    assert answered(*parts).retry


@pytest.mark.parametrize(
    "reply",
    [
        head(HTML, b"Content-Length: 99999") + PAGE,
        head(HTML, CHUNKED) + chunk(PAGE),
        head(HTML, b"Content-Encoding: gzip") + PAGE,
    ],
)
def test_a_pages_last_tag_proves_it_whole(reply):
    assert answered(reply).body == PAGE


@pytest.mark.parametrize(
    "reply",
    [
        *(
            head(HTML, line, LENGTH) + TEXT + b"\nbytes after the body"
            for line in (
                b"X-XSS-Protection=1;",
                b'"X-Frame-Options: DENY"',
                b": nameless",
                b"X: a\x01b\xff",
                b"X: a\0b",
                b"X: a\rb",
                b"X: folded\r\n line",
                b"Transfer-Encoding: none",
                b"Content-Encoding: UTF-8",
                LENGTH,
            )
        ),
        *(
            head(HTML, b"Content-Length: " + length) + TEXT
            for length in (b"", b"-1", b"many", b"%d, %d" % (len(TEXT), len(TEXT)))
        ),
        *(
            head(HTML, LENGTH, status=status) + TEXT
            for status in (b"HTTP/1.1 200", b"HTTP/1.2 200 OK", b"\r\nHTTP/1.1  200  OK")
        ),
        head(HTML, LENGTH).replace(b"\r", b"") + TEXT,
        head(b"Link: </a>", status=b"HTTP/1.1 103 Early Hints") + head(HTML, LENGTH) + TEXT,
        head(HTML, b"Content-Length: 5", CHUNKED) + chunk(TEXT) + b"0\r\nX: y\r\n\r\n",
        head(HTML, b"no colon", CHUNKED) + chunk(TEXT) + chunk(b""),
        head(HTML, b"Content-Encoding: gzip") + gzip.compress(ZIPPED, mtime=0),
    ],
    ids=lambda reply: repr(reply[:75]),
)
def test_what_a_browser_forgives_is_read(reply):
    assert answered(reply).body == TEXT


def test_a_server_with_bad_heads_is_asked_twice_only_once_and_by_its_route():
    with RawServer(head(HTML, b"no colon") + TEXT) as server:
        url = f"http://{'a' * 56}.onion/"
        with Socks5({url[7:-1]: server.server_address}) as socks:
            replies = fetch_all(url, url, url, HTTP_PROXY=socks.url)
    assert [reply.body for reply in replies] == [TEXT] * 3
    assert len(server.requests) == len(socks.asked) == 4
    assert b"Host: %s\r\n" % url[7:-1].encode() in server.requests[-1]


@pytest.mark.parametrize(
    "rest",
    [
        (b"Content-Length: 200\r\n\r\nmoved",),
        (b"Content-Length: 200\r\n\r\n", HANG),
        (b"Content-Encoding: gzip\r\n\r\nmoved",),
        (CHUNKED + b"\r\n\r\nmoved",),
        (b"Location: /caf\xe9?\xc3\xa9\r\n\r\n",),
    ],
)
def test_a_redirect_is_followed_byte_for_byte_whatever_its_body(rest):
    reply = answered(b"HTTP/1.1 301 Moved\r\nLocation: /caf\xe9?\xc3\xa9\r\n", *rest)
    assert redirect_target(response_from(reply, is_page=True)) == f"{reply.url}caf%E9?%C3%A9"


XHTML = b'<?xml version="1.0"?><html lang="en" xmlns="http://www.w3.org/1999/xhtml"></html>'


@pytest.mark.parametrize(
    ("types", "body", "is_page"),
    [
        ((), TEXT, True),
        ((b"charset=utf-8",), TEXT, True),
        ((b"*/*",), TEXT, True),
        ((b"text/plain", b"text/html"), TEXT, True),
        ((b"text/html", b""), TEXT, True),
        ((b"application/xml",), XHTML, True),
        ((), b"plain words", False),
        ((b"text/html, image/png",), TEXT, False),
        ((b"application/xml",), b"<data/>", False),
        ((b"text/html",), b"%PDF-1.4", False),
    ],
)
def test_what_is_a_page(types, body, is_page):
    start = b"" if types else b"\n"  # as a piece of its own
    with RawServer(head(*(b"Content-Type: " + kind for kind in types)) + start, body) as server:
        assert result_of(server.url) == (start + body if is_page else "not_a_page")


def test_text_is_read_with_repeated_types_and_with_a_last_meta():
    def text(body, *types):
        headers = [(b"content-type", kind) for kind in types]
        return response_from(Reply("http://a.test/", 200, headers, body), is_page=True).text

    assert text("да".encode("koi8-r"), b"text/html; charset=koi8-r", b"text/html") == "да"
    assert text("<p>é<META".encode(), b"text/html") == "<p>é<META"


def test_a_request_is_sent_as_it_was_given(web):
    site = web.site(lambda _: "<p>")
    posted = Fetch(site("/a/%c3%A9/b"), "POST", [("X-Empty", "")], b"\0\xff", on_seed_host=True)
    broken = Fetch(site("/no"), headers=[("X", "a\r\nY: b")], on_seed_host=True)
    *_, refused = fetch_all(site("/q?"), posted, site("/after"), broken)
    assert [(hit.method, hit.path, hit.body) for hit in site.hits] == [
        ("GET", "/q?", b""), ("POST", "/a/%c3%A9/b", b"\0\xff"), ("GET", "/after", b""),
    ]  # fmt: skip
    assert site.hits[1].headers["X-Empty"] == ""
    assert refused.reason == "bad_request"


def test_libcurl_reads_no_proxy_variable_or_netrc_and_speaks_only_http(web, tmp_path, monkeypatch):
    site, proxy = web.site({"/": "<p>"}), web.site({})
    (tmp_path / ".netrc").write_text("default login ann password secret")
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert result_of(site("/"), HTTPPROXY_ENABLED=0) == b"<p>"
    assert (proxy.hits, site.hits[0].headers["Authorization"]) == ([], None)
    monkeypatch.setenv("no_proxy", "*")
    result_of(Fetch(site("/"), proxy=proxy.url, on_seed_host=True))
    assert [hit.path for hit in proxy.hits] == [site("/")]
    assert result_of(f"file://localhost{tmp_path}/.netrc") == "bad_request"


def test_a_request_takes_the_first_address_that_is_allowed_and_answers(web, monkeypatch):
    site = web.site({"/": "<p>"}, host="127.0.77.2")
    found = [[0, 0, 0, "", [address]] for address in ("127.0.78.1", "127.0.77.1", site.host)]
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: found)
    with RawServer(head() + TEXT, host="127.0.78.1", port=site.port) as barred:
        request = Fetch(f"http://many.localhost:{site.port}/")
        assert result_of(request, ALLOWED_NETWORKS="127.0.77.0/24") == b"<p>"
    assert barred.requests == []


@pytest.mark.parametrize("coding", [b"gzip", b"br", b"zstd"])
def test_the_size_limit_holds_after_decompression(coding):
    data = {b"gzip": gzip, b"br": brotli, b"zstd": zstd}[coding].compress(b"<" * 400_000)
    with RawServer(head(HTML, b"Content-Encoding: " + coding) + data) as server:
        assert result_of(server.url, DOWNLOAD_MAXSIZE=400_000) == b"<" * 400_000
        assert result_of(server.url, DOWNLOAD_MAXSIZE=399_999) == "too_large"
        start = Fetch(server.url, on_seed_host=True, max_size=300_000, truncates=True)
        assert result_of(start) == b"<" * 300_000


def test_large_bodies_wait_outside_memory_and_outside_their_time_limit(web, monkeypatch):
    monkeypatch.setattr(bodies, "_IN_MEMORY", 0)
    page = PAGE * 200
    site = web.site({"/": sites.Reply(page)})

    async def ask():
        client, room = HttpClient(NetworkOptions(), {}), asyncio.Event()
        request = Fetch(site("/"), on_seed_host=True, make_room=room.wait)
        replies = asyncio.gather(*(client.fetch(request) for _ in range(8)))
        while client.received < 8 * len(page) or client.transfers:
            await asyncio.sleep(0.01)
        assert client._sender.incoming.in_memory == 0
        room.set()
        assert [reply.body for reply in await replies] == [page] * 8
        await client.close()

    asyncio.run(ask())


LONG_PAGE = b"<html><head></head><body>" + b"<p>text</p>" * 9000 + b"</body></html>"


@pytest.mark.parametrize(
    ("whole", "stated"),
    [
        (PAGE, 900),
        (LONG_PAGE, 50_003),
        (LONG_PAGE, 25 + 11 * 5000),  # between two tags
        (b"<!doctype html><p>a</p><p>b</p></html>", 23),  # only the connection tells
    ],
    ids=["short", "long", "between tags", "no start tag"],
)
def test_a_page_that_is_longer_than_its_content_length_is_read_to_its_end(whole, stated):
    reply = answered(head(HTML, b"Content-Length: %d" % stated) + whole)
    assert (reply.body, reply.may_be_cut) == (whole, False)


def test_it_is_read_to_its_end_from_a_server_that_never_hangs_up():
    assert answered(head(HTML, b"Content-Length: 900"), PAGE, HANG).body == PAGE


def test_with_no_end_tag_it_is_cut_as_in_a_browser_and_marked():
    reply = answered(head(HTML, b"Content-Length: 900") + TEXT)
    assert (reply.body, reply.may_be_cut) == (TEXT[:900], True)


@pytest.mark.parametrize(("whole", "requests"), [(PAGE, 3), (b"<html><p>a</p>", 3), (TEXT, 4)])
def test_a_true_content_length_costs_a_host_at_most_one_more_request(whole, requests):
    with RawServer(head(HTML, b"Content-Length: %d" % len(whole)) + whole) as server:
        replies = fetch_all(*[server.url] * 3)
    assert [(reply.body, reply.may_be_cut) for reply in replies] == [(whole, False)] * 3
    assert len(server.requests) == requests


def test_the_item_of_a_page_that_may_be_cut_short_says_so(cli):
    with RawServer(head(HTML, b"Content-Length: 900") + TEXT) as server:
        cli.crawl([server.url])
    assert cli.items()[0]["metadata"]["may_be_cut_short"] is True


def test_the_next_reply_on_a_connection_is_not_taken_for_more_of_the_last(web):
    site = web.site(lambda hit: "<p>It has no end tag</p>")

    async def fetch_some(client, draw):
        for _ in range(75):
            await asyncio.sleep(draw.random() / 500)
            await client.fetch(Fetch(site("/"), on_seed_host=True, pages_only=True))
            time.sleep(draw.random() / 1000)  # as a worker is busy with the page

    async def fetch_together():
        client = HttpClient(NetworkOptions(), {})
        await asyncio.gather(*(fetch_some(client, random.Random(n)) for n in range(4)))
        await client.close()

    asyncio.run(fetch_together())
    assert len(site.hits) == 300
