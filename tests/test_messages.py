"""A page's request and response behave as Scrapy's own."""

import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request
from scrapy.http import Headers, HtmlResponse

from dd_crawler.records import Reply
from dd_crawler.worker.headers import IndexedHeaders, values_of
from dd_crawler.worker.messages import PageRequest
from dd_crawler.worker.requests import response_from

URL = "http://a.test/"
NAMES = st.sampled_from([b"Link", b"link", b"LINK", b"ETag", b"Set-Cookie"])


def response(body, content_type=b"text/html"):
    return response_from(Reply(URL, 200, [(b"Content-Type", content_type)], body), is_page=True)


def test_a_copy_of_a_request_is_scrapys_own():
    request = PageRequest.of(URL, {"depth": 1}, priority=3)
    bare = request.replace(meta={})
    assert type(bare) is type(request.copy()) is type(type(request)(URL)) is Request
    assert (bare.meta, bare.priority, bare.parent_id) == ({}, 3, request.id)
    assert copy.copy(request).meta == {"depth": 1}


def test_a_changed_response_is_decoded_afresh():
    original = response("<p>é".encode("latin-1"), b"text/html; charset=iso-8859-1")
    assert original.text == pickle.loads(pickle.dumps(original)).text == "<p>é"
    changed = original.replace(body="<p>ü")
    assert (type(changed), changed.text, changed.body) == (HtmlResponse, "<p>ü", b"<p>\xfc")
    assert changed.headers == original.headers
    original.headers = {"a": "b"}
    assert original.headers["A"] == b"b"


@pytest.mark.parametrize("charset", ["", "utf-8", "koi8-r", "shift_jis", "utf-16", "nonsense"])
@given(
    start=st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"<meta charset=euc-kr>"]),
    rest=st.binary(max_size=20),
)
def test_a_body_is_decoded_as_scrapy_decodes_it(charset, start, rest):
    content_type = f"text/html; charset={charset}".encode()
    ours = response(start + rest, content_type)
    scrapys = HtmlResponse(URL, body=start + rest, headers={"Content-Type": content_type})
    assert (ours.encoding, ours.text) == (scrapys.encoding, scrapys.text)


@given(st.lists(st.tuples(NAMES, st.binary(max_size=2))), NAMES)
def test_headers_are_found_as_scrapy_finds_them(lines, name):
    ours, scrapys = IndexedHeaders.of(lines), Headers(lines)
    assert dict(ours.items()) == dict(scrapys.items())
    assert list(values_of(ours, name.lower())) == ours.getlist(name) == scrapys.getlist(name)
