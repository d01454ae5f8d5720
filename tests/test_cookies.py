"""Cookies, as RFC 6265 has them."""

import json
import time

import orjson
import pytest

from dd_crawler.fetch.cookies import Cookies
from tests.support.raw import RawServer, fetch_all, head

HOME = "https://www.a.test/in/page"


@pytest.mark.parametrize(
    ("given", "url", "sent"),
    [
        (["a=1; Priority=High; Foo; expires=never"], HOME, "a=1"),
        (['a={"b":"c", "d":1}', "s[v]=2", "version=3", "bare"], HOME, "{0}; {1}; {2}; {3}"),
        (["a=1; Path=/", "a=2; Path=/in"], HOME, "a=2; a=1"),
        (["a=1"], "https://www.a.test/input", ""),
        (["a=1"], "https://www.a.test/in?x=/", "a=1"),
        (["a=1"], "https://sub.www.a.test/in/", ""),
        (["a=1; Domain=.A.TEST"], "http://other.a.test/in/", "a=1"),
        (["a=1; Domain=test", "b=2; Domain=b.test", "c=3; Domain=ww.a.test"], HOME, ""),
        (["a=1; Secure"], "http://www.a.test/in/", ""),
        (["a=1", "a=; Max-Age=0"], HOME, ""),
        (["a=1", "a=2; expires=Thu, 01-Jan-70 00:00:01 GMT"], HOME, ""),
        (["a=1; Max-Age=60; Expires=1 Jan 1999 0:0:0"], HOME, "a=1"),
        ([f"a=1; Max-Age={'9' * 400}", "b=x\x01y", f"c={'x' * 5000}"], HOME, "a=1"),
    ],
)
def test_which_cookies_come_back(given, url, sent):
    cookies = Cookies()
    cookies.store(HOME, given)
    assert cookies.header_for(url) == sent.format(*given)


def test_a_copy_keeps_its_bytes_and_its_expiry(monkeypatch):
    first, second = Cookies(), Cookies()
    first.store(HOME, ["short=1; Max-Age=60", "city=K\udcf6ln"])
    second.replace("a.test", json.loads(orjson.dumps(first.export("a.test"))))
    assert second.header_for(HOME) == "short=1; city=K\udcf6ln"
    later = time.time() + 61
    monkeypatch.setattr("time.time", lambda: later)
    assert second.header_for(HOME) == "city=K\udcf6ln"


def test_a_flood_of_cookies_is_bounded_and_spares_the_session():
    cookies = Cookies()
    cookies.store(HOME, ["session=1; HttpOnly", *(f"c{n}=1" for n in range(500))])
    names = [cookie["name"] for cookie in cookies.export("a.test")]
    assert (len(names), names[0], names[-1]) == (180, "session", "c499")


def test_a_cookie_goes_back_byte_for_byte():
    given = b"Set-Cookie: a=K\xf6ln", b"Set-Cookie: b=K\xc3\xb6ln"
    with RawServer(head(*given) + b"<p>") as server:
        fetch_all(server.url, server.url)
    assert b"Cookie: a=K\xf6ln; b=K\xc3\xb6ln\r\n" in server.requests[1]
