from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.extract.page import Page
from dd_crawler.urls import canonical, fingerprint, resolve, route_of, site_of, without_password

hrefs = st.text("ab/.?#:%2eE@\\ \t&=é;", max_size=14) | st.text(max_size=20)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("HTTP://Example.org:80", "http://example.org/#top"),
        ("https://a.org:443/x?b=2&a=1", "https://a.org/y/../x?a=1&b=2&"),
        ("http://a.org/%7euser/%c3%a9%28", "http://a.org/~user/é("),
        ("http://a.org/?q=a+b", "http://a.org/?q=a%20b&utm_medium=x&fbclid=1"),
        ("http://a.org/x;jsessionid=AB12?", "http://a.org/x?sid=" + "0f" * 16),
        ("http://a.org/x", "http://a.org/x?SessionID=" + "k3" * 12),
        ("http://a.org.:8080/x./", "http://a.org:8080/x./"),
        ("http://u:p@A.org./", "http://a.org/"),
        ("http://a.org/?b=1&a=2#/caf%c3%a9#top", "http://a.org/?a=2&b=1#/café"),
        ("http://user:pass@bücher.de/", "http://xn--bcher-kva.de/"),
    ],
)
def test_spellings_of_one_page(one, other):
    assert fingerprint(resolve(one)) == fingerprint(resolve(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a/b", "/a%2Fb"),
        ("/?a=1&b=2", "/?a=1%26b=2"),
        ("/?sid=1", "/?sid=2"),
        ("/talk?session_id=1041", "/talk?session_id=1042"),
        ("/A", "/a"),
        ("/x./", "/x/"),
        ("/#/a", "/#/b"),
        ("/#!a", "/"),
        ("/?a=1&utm_source=x#/b", "/?a=1"),
        ("/?q=%2B", "/?q=+"),
    ],
)
def test_different_pages(one, other):
    assert fingerprint(f"http://a.org{one}") != fingerprint(f"http://a.org{other}")


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("http://www.bbc.co.uk:8080/", "bbc.co.uk"),
        ("http://x.a.github.io/", "a.github.io"),
        ("http://a.example.org./", "example.org"),
        ("http://127.0.1.2:80/", "127.0.1.2"),
        ("http://[::1]:8080/", "[::1]"),
        ("http://localhost/", "localhost"),
    ],
)
def test_sites(url, site):
    assert site_of(resolve(url)) == site


@given(hrefs)
def test_whatever_resolves_is_stable_and_has_a_site(href):
    url = resolve(href, "http://example.org/a/b?c")
    if url:
        assert url.isascii()
        assert route_of(url)[:2] in ("", "#/", "#!")
        assert url.count("#") <= 1
        assert "\n" not in url
        assert resolve(url) == url
        assert isinstance(site_of(url), str)


@given(hrefs, st.sampled_from(["http://a.org/", "http://a.org/x/y?q=/z/", "https://a.org:1/x/"]))
def test_a_page_resolves_links_as_if_it_had_no_cache(href, url):
    assert Page(url, "").resolve(href) == resolve(href, url)


@given(st.lists(st.tuples(st.text(max_size=4), st.text(max_size=4)), max_size=5), st.randoms())
def test_the_order_of_parameters_does_not_matter(pairs, random):
    shuffled = random.sample(pairs, len(pairs))
    assert canonical(f"http://a.org/?{urlencode(pairs)}") == canonical(
        f"http://a.org/?{urlencode(shuffled)}"
    )


@given(
    st.lists(
        st.sampled_from(
            ["<a href=", "<base href=", "<meta http-equiv=refresh content=", ">", '"', "0;"]
        )
        | hrefs
    )
)
def test_no_markup_costs_a_page_its_other_links(pieces):
    page = Page("http://a.org/", '<a href="http://b.org/kept">x</a>' + "".join(pieces))
    assert "http://b.org/kept" in page.links


def test_text_leaves_out_scripts_without_harming_the_tree():
    page = Page("http://a.org/", "<title>T</title><p>one<script>no</script><p>two\n <b>three</b>")
    assert page.text == "T one two three"
    assert len(page.tree.select("script")) == 1


def test_passwords_are_hidden():
    assert "secret" not in without_password("redis://u:se@cret/secret@host/0?password=secret&db=1")


def test_a_page_with_a_legacy_doctype_has_text_and_keeps_its_scripts():
    html = '<!DOCTYPE html SYSTEM "about:legacy-compat"><title>A</title><script>x</script><p>b'
    page = Page("http://a.org/", html)
    assert (page.text, len(page.tree.select("script"))) == ("A b", 1)
