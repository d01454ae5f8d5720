"""Sitemaps and feeds: parsing them, and crawling from them as seeds."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.sitemaps.parser import Entry, parse
from dd_crawler.sitemaps.sniffing import SitemapOrFeed
from tests.support.web import Reply, page, redirect

BASE = "http://a.test/list"
SITEMAP = """<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:image">
  <url><image:image><image:loc>/photo</image:loc></image:image><loc> /a?x=1&amp;y=2 </loc></url>
  <!-- a remark --><url><loc>http://a.test/é</loc><lastmod>2024-05-06</lastmod></url>
  <url><loc>mailto:someone</loc></url>
</urlset>"""
ENTRIES = [
    Entry("http://a.test/a?x=1&y=2", "sitemap"),
    Entry("http://a.test/%C3%A9", "sitemap", date="2024-05-06"),
]


@pytest.mark.parametrize(
    "body",
    [
        SITEMAP.encode(),
        gzip.compress(SITEMAP.encode(), mtime=0),
        f"\ufeff\r\n{SITEMAP}".encode(),
        SITEMAP.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        SITEMAP.replace("&amp;", "&").encode(),
        SITEMAP.replace(" /a?x=1&amp;y=2 ", "<![CDATA[/a?x=1&y=2]]>").encode(),
        SITEMAP.encode()[:-12],
        f"<br />\n<b>Warning</b>: it's <a & b in <b>x.php</b><br />{SITEMAP}".encode(),
        f"Notice: x{SITEMAP}".replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        SITEMAP.replace("UTF-8", "UTF-16").encode("utf-16"),
    ],
    ids=lambda body: repr(body[:12]),
)
def test_a_sitemap_as_sites_really_serve_it(body):
    assert SitemapOrFeed(BASE).matches(body)
    assert parse(BASE, body, 10).entries == ENTRIES
    assert parse(BASE, body, 1).entries == ENTRIES[:1]


def test_a_long_sitemap_is_read_whole_but_not_past_megabytes_of_padding():
    records = [f"<url><loc>/{n}?a&amp;b</loc></url>" for n in range(5000)]
    body = f"<urlset>{''.join(records)}{'<a/>' * 600_000}<url><loc>/late</loc></url></urlset>"
    entries = parse(BASE, body.encode(), 50_000).entries
    assert [entry.url for entry in entries] == [f"http://a.test/{n}?a&b" for n in range(5000)]


def test_a_text_sitemap():
    listing = parse(BASE, b"http://a.test/a\r\n\r\nhttp://a.test/b\r\n", 10)
    assert [entry.url for entry in listing.entries] == ["http://a.test/a", "http://a.test/b"]


@pytest.mark.parametrize(
    "feed",
    [
        """<rss xmlns:atom="urn:atom"><channel><image><url>/logo</url></image><item>
        <title>Storks</title><guid>http://a.test/s</guid><pubDate>May</pubDate>
        <description><![CDATA[<p>Long <b>legs</b><script>x</script>]]></description>
        </item></channel></rss>""",
        """<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>Storks</title>
        <link rel="edit" href="/edit"/><link href="/s"/><updated>May</updated>
        <content type="xhtml"><div>Long <b>legs</b></div></content></entry></feed>""",
    ],
)
def test_rss_and_atom(feed):
    entry = Entry("http://a.test/s", "rss", "Storks", "Long legs", "May")
    assert parse(BASE, feed.encode(), 10).entries == [entry]


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text("s3cret")
    feed = f"""<!DOCTYPE rss [<!ENTITY x SYSTEM "file://{tmp_path}/secret">]>
    <rss><item><link>/a</link><title>Storks &x;</title></item></rss>"""
    (entry,) = parse(BASE, feed.encode(), 10).entries
    assert entry.title.startswith("Storks") and "s3cret" not in entry.title


@given(st.integers(0, len(SITEMAP)), st.binary(max_size=8), st.booleans())
def test_damage_gives_only_web_urls_and_no_error(place, junk, is_gzipped):
    body = gzip.compress(SITEMAP.encode(), mtime=0) if is_gzipped else SITEMAP.encode()
    entries = parse(BASE, body[:place] + junk + body[place:], 10).entries
    assert all(entry.url.startswith("http://") for entry in entries)


def test_a_record_without_loc_is_its_own_text():
    listed = parse(BASE, b"<sitemapindex><sitemap>\n/a.xml\n</sitemap></sitemapindex>", 10)
    assert listed.sitemaps == ["http://a.test/a.xml"]
    listed = parse(BASE, b"<urlset><url>/a</url><url>/b<lastmod>1</lastmod></url></urlset>", 10)
    assert [entry.url for entry in listed.entries] == ["http://a.test/a", "http://a.test/b"]


def test_the_root_may_have_any_name():
    body = b"<?xml version='1.0'?><set><url><loc>/a</loc></url></set>"
    assert parse(BASE, body, 10).entries == [Entry("http://a.test/a", "sitemap")]


def test_a_feeds_logo_is_no_entry():
    feed = b"<rss><channel><image><url>/logo</url></image></channel></rss>"
    assert not parse(BASE, feed, 10).entries


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<!DOCTYPE html><p>A sitemap starts with <urlset> and",
        b"<feed-item>A custom element</feed-item>",
        b"<svg></svg>",
        b'{"items": [{"url": "http://a.test/"}]}',
        b"Read me\n\nSee\nhttp://a.test/\nfor more.",
        gzip.compress(bytes(5000), mtime=0),
    ],
)
def test_other_content_is_not_taken_for_a_sitemap(body):
    assert not SitemapOrFeed(BASE).matches(body)


def served(body, content_type="application/xml"):
    return Reply(body, headers={"Content-Type": content_type})


def urlset(*paths):
    return f"<urlset>{''.join(f'<url><loc>{path}</loc></url>' for path in paths)}</urlset>"


def index(*paths):
    return f"<sitemapindex>{''.join(f'<sitemap>{p}</sitemap>' for p in paths)}</sitemapindex>"


def test_sitemaps_and_feeds_are_seeds_with_no_setting(cli, web):
    json_feed = {"items": [{"url": "/p/json"}, 1], "version": "https://jsonfeed.org/version/1.1"}
    failures = [Reply("", 500)]
    seeds = {
        "/xml": served(urlset("/p/xml", "/unwanted")),
        "/html": served(f"<b>Warning</b>{urlset('/p/html')}", "text/html"),
        "/a.xml.gz": served(
            gzip.compress(urlset("/p/gz").encode(), mtime=0), "application/octet-stream"
        ),
        "/txt": lambda hit: served(f"# pages\n{site('/p/txt')}\n", "text/plain"),
        "/rss": served("<rss><item><link>/p/rss</link></item></rss>", "application/rss+xml"),
        "/atom": served("<feed><entry><link href='/p/atom'/></entry></feed>", "text/xml"),
        "/json": served(json.dumps(json_feed), "application/feed+json"),
        "/index": served(index("/part", "/index")),
        "/moved": redirect("/p/large.xml"),
    }
    others = {
        "/part": lambda hit: failures.pop() if failures else served(urlset("/p/part")),
        "/p/large.xml": served(urlset("/p/large") + " " * 30_000),
    }
    site = web.site(lambda hit: (seeds | others).get(hit.path, page()))
    cli.crawl([site(path) for path in seeds], ALLOW_URLS="/p/", DOWNLOAD_MAXSIZE=20_000)
    names = ["xml", "html", "gz", "txt", "rss", "atom", "json", "part", "large"]
    assert sorted(cli.urls()) == sorted(site(f"/p/{name}") for name in names)
    assert all(site.paths.count(path) == 1 for path in seeds)


def test_a_seed_that_cannot_give_all_its_urls_says_why(cli, web):
    pages = {
        "/long": served(urlset("/1", "/2", "/3")),
        "/empty": served(urlset()),
        "/svg": served("<svg></svg>"),
        **{f"/index{n}": served(index(f"/index{n + 1}")) for n in range(9)},
    }
    site = web.site(pages)
    cli.crawl([site(p) for p in ("/long", "/empty", "/svg", "/index0")], SITEMAP_MAX_URLS=2)
    outcomes = cli.outcomes()
    assert outcomes[site("/long")] == ("failed", "too_many_urls")
    assert outcomes[site("/empty")] == ("failed", "lists_no_urls")
    assert outcomes[site("/svg")] == ("skipped", "not_a_page")
    assert outcomes[site("/index5")] == ("failed", "sitemaps_too_deep")


def test_a_refresh_finds_what_a_seed_has_come_to_list(cli, web):
    pages = {"/index": served(index("/part")), "/part": served(urlset("/a"))}
    site = web.site(lambda hit: pages.get(hit.path, page(text=hit.path)))
    cli.run("run", site("/index"))
    pages["/part"] = served(urlset("/a", "/b"))
    cli.run("run", site("/index"), "--refresh")
    assert "/b" in site.paths
