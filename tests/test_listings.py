"""Reading sitemaps and feeds."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.sitemaps.parser import Entry, read_listing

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
        gzip.compress(SITEMAP.encode()),
        f"\ufeff\r\n{SITEMAP}".encode(),
        SITEMAP.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        SITEMAP.replace("&amp;", "&").encode(),
        SITEMAP.replace(" /a?x=1&amp;y=2 ", "<![CDATA[/a?x=1&y=2]]>").encode(),
        SITEMAP.encode()[:-12],
    ],
    ids=["plain", "gzip", "mark", "latin-1", "bare ampersand", "cdata", "cut short"],
)
def test_a_sitemap_as_sites_really_serve_it(body):
    assert read_listing(BASE, body, 10).entries == ENTRIES
    assert read_listing(BASE, body, 1).entries == ENTRIES[:1]


def test_a_long_sitemap_is_read_whole_but_not_past_megabytes_of_padding():
    records = [f"<url><loc>/{n}?a&amp;b</loc></url>" for n in range(5000)]
    body = f"<urlset>{''.join(records)}{'<a/>' * 600_000}<url><loc>/late</loc></url></urlset>"
    entries = read_listing(BASE, body.encode(), 50_000).entries
    assert [entry.url for entry in entries] == [f"http://a.test/{n}?a&b" for n in range(5000)]


def test_a_text_sitemap():
    listing = read_listing(BASE, b"http://a.test/a\r\n\r\nhttp://a.test/b\r\n", 10)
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
    assert read_listing(BASE, feed.encode(), 10).entries == [entry]


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text("s3cret")
    feed = f"""<!DOCTYPE rss [<!ENTITY x SYSTEM "file://{tmp_path}/secret">]>
    <rss><item><link>/a</link><title>Storks &x;</title></item></rss>"""
    (entry,) = read_listing(BASE, feed.encode(), 10).entries
    assert entry.title.startswith("Storks") and "s3cret" not in entry.title


@given(st.integers(0, len(SITEMAP)), st.binary(max_size=8), st.booleans())
def test_damage_gives_only_web_urls_and_no_error(place, junk, is_gzipped):
    body = gzip.compress(SITEMAP.encode()) if is_gzipped else SITEMAP.encode()
    entries = read_listing(BASE, body[:place] + junk + body[place:], 10).entries
    assert all(entry.url.startswith("http://") for entry in entries)
