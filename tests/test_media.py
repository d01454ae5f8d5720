import hashlib
import itertools
import signal
import threading
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.extract.media import images
from dd_crawler.extract.page import Page
from dd_crawler.media.options import MediaOptions
from dd_crawler.media.stores import open_store
from tests.support.proxies import Socks5
from tests.support.rclone import ENV, KEYS, Rclone
from tests.support.servers import wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect


def file(body, kind="image/png", **headers):
    return Reply(body, headers={"Content-Type": kind, **headers})


def showing(*sources, links=()):
    return page(*links, text="".join(f'<img src="{source}">' for source in sources))


def name_of(body):
    return hashlib.sha256(body).hexdigest().upper()


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def objects(cli):
    return {
        item["url"]: {entry["obj_original_url"]: entry for entry in item["objects"]}
        for item in cli.items()
    }


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    """Two workers save the files of a site that serves them in many ways."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        private = web.site({"/a.png": file(b"private")})
        tries = itertools.count()
        odd = ["/copy.png", "/moved.png", "/flaky.png", "/secret.png", "/large.png", "/wall.png"]
        odd += ["/to-private.png", "/loop.png", "/denied.png", private("/a.png"), "file:///a.png"]
        others = [f"/{n}" for n in range(6)]
        site = web.site(
            {
                "/robots.txt": Reply("User-agent: *\nDisallow: /secret"),
                "/": showing(*odd, links=["/Paper.PDF?v=1", "/a.zip", "/nofollow", *others]),
                **dict.fromkeys(others, showing("/logo.png", "/gone.png")),
                "/nofollow": '<meta name="robots" content="nofollow">' + page("/hidden.pdf"),
                "/logo.png": file(b"logo", **{"Set-Cookie": "id=secret"}),
                "/copy.png": file(b"logo"),
                "/moved.png": redirect("/new.png"),
                "/new.png": file(b"new"),
                "/flaky.png": lambda _: file(b"flaky") if next(tries) else Reply("", 500),
                "/large.png": file(b"x" * 101),
                "/wall.png": page(text="Log in"),
                "/to-private.png": redirect(private("/a.png")),
                "/loop.png": redirect("/loop.png"),
                "/Paper.PDF?v=1": file(b"%PDF", "application/pdf"),
            }
        )
        settings = {
            "FILES_MAXSIZE": 100,
            "DENY_URLS": "denied",
            "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        }
        cli.crawl([site("/")], workers=2, FILES_STORE="files", CONCURRENT_REQUESTS=2, **settings)
    return SimpleNamespace(cli=cli, site=site, private=private, others=others)


def test_each_file_is_saved_once_under_its_hash(crawl):
    bodies = [b"logo", b"new", b"flaky", b"%PDF"]
    assert stored(crawl.cli.folder / "files") == {name_of(body): body for body in bodies}


def test_an_item_lists_the_files_that_were_saved(crawl):
    site, found = crawl.site, objects(crawl.cli)
    assert {url: entry["obj_stored_url"] for url, entry in found[site("/")].items()} == {
        site("/Paper.PDF?v=1"): name_of(b"%PDF"),
        site("/copy.png"): name_of(b"logo"),
        site("/moved.png"): name_of(b"new"),
        site("/flaky.png"): name_of(b"flaky"),
    }
    assert [list(found[site(path)]) for path in crawl.others] == [[site("/logo.png")]] * 6


def test_an_entry_has_its_type_its_time_and_no_cookies_value(crawl):
    logo = objects(crawl.cli)[crawl.site("/0")][crawl.site("/logo.png")]
    assert (logo["content_type"], logo["response_headers"]["Set-Cookie"]) == ("image/png", "id=")
    assert logo["timestamp_crawl"].endswith("Z")


def test_a_file_is_asked_for_once_by_all_workers(crawl):
    asked = Counter(crawl.site.paths)
    assert {path: n for path, n in asked.items() if n > 1} == {"/flaky.png": 2, "/loop.png": 6}


@pytest.mark.parametrize("path", ["/secret.png", "/denied.png", "/hidden.pdf", "/a.zip"])
def test_a_file_that_the_rules_leave_out_is_not_asked_for(crawl, path):
    assert path not in crawl.site.paths


def test_no_file_is_fetched_from_a_private_address(crawl):
    assert crawl.private.hits == []


def test_files_keep_to_the_sites_concurrency(crawl):
    assert all(one.ended <= other.started for one, other in itertools.pairwise(crawl.site.hits))


def test_domain_limit_lets_in_images_but_not_other_sites_documents(cli, web):
    cdn = web.site({"/a.png": file(b"cdn"), "/b.pdf": file(b"b"), "/c.pdf": file(b"c")})
    own = [f"/{n}.png" for n in range(3)]
    front = showing(cdn("/a.png"), *own, links=[cdn("/b.pdf"), "/c.pdf"])
    pages = {"/": front, "/c.pdf": redirect(cdn("/c.pdf"))}
    site = web.site(pages | dict.fromkeys(own, file(b"own")))
    settings = {"DOMAIN_LIMIT": 1, "ALLOWED_NETWORKS": cdn.host, "FILES_PER_PAGE": 4}
    worker = cli.crawl([site("/")], FILES_STORE="files", DOWNLOAD_DELAY=0.2, **settings)
    assert "Files: 4 saved. Left out: 1 off_site, 1 too_many" in worker.stderr
    assert list(objects(cli)[site("/")]) == [site("/c.pdf"), cdn("/a.png"), *map(site, own[:2])]
    assert "/b.pdf" not in cdn.paths
    assert site.hits[-1].started - site.hits[0].started > 3 * 0.2  # of four delays


def test_an_onion_sites_files_and_sitemaps_take_the_proxy_and_no_other_way(cli, web):
    outside = web.site({"/pixel.png": file(b"pixel")})
    host = "abcdefghijklmnop.onion"
    onion = f"http://{host}"
    site = web.site(
        {
            "/": showing("/a.png", outside("/pixel.png")),
            "/a.png": file(b"a"),
            "/sitemap.xml": f"<urlset><url><loc>{onion}/listed</loc></url></urlset>",
            "/listed": page(),
        }
    )
    settings = {"SITEMAPS_ENABLED": 1, "ALLOWED_NETWORKS": outside.host}
    with Socks5({host: (site.host, site.port)}) as socks:  # only it knows where the name leads
        cli.crawl([onion], FILES_STORE="files", HTTP_PROXY=socks.url, **settings)
    found = {url: list(entries) for url, entries in objects(cli).items()}
    assert found == {f"{onion}/": [f"{onion}/a.png"], f"{onion}/listed": []}
    assert outside.hits == []


def test_a_document_whose_url_has_no_ending_is_an_item_of_its_own(cli, web):
    unknown = "application/octet-stream"
    documents = {
        "/abs/1234.5678": file(b"typed", "Application/PDF; qs=0.9"),
        "/get?id=1": file(b"named", unknown, **{"Content-Disposition": 'inline; filename="a.Doc"'}),
        "/get?id=2": redirect("/files/2.pdf"),
        "/files/2.pdf": file(b"moved", unknown),
    }
    others = {"/feed": file(b"<rss/>", "application/rss+xml"), "/get?id=3": file(b"PK", unknown)}
    site = web.site({"/": page(*list(documents)[:3], *others)} | documents | others)
    cli.crawl([site("/")], FILES_STORE="files")
    typed, named, _, moved = map(site, documents)
    bodies = {typed: b"typed", named: b"named", moved: b"moved"}
    assert stored(cli.folder / "files") == {name_of(body): body for body in bodies.values()}
    found = {url: [e["obj_stored_url"] for e in of.values()] for url, of in objects(cli).items()}
    assert found == {site("/"): []} | {url: [name_of(body)] for url, body in bodies.items()}
    reasons = ["pdf_broken", "saved_as_file", "saved_as_file"]
    assert [cli.outcomes()[url] for url in bodies] == [("skipped", reason) for reason in reasons]
    assert cli.outcomes()[site("/feed")] == ("skipped", "not_a_page")


def test_a_site_that_asks_for_an_hour_holds_no_page_up(cli, web):
    busy = web.site(lambda _: Reply("", 429, {"Retry-After": 3600}))
    site = web.site({"/": showing(*(busy(f"/{n}.png") for n in range(50)))})
    settings = {"ALLOWED_NETWORKS": busy.host, "FILES_PATIENCE": 0.5, "ROBOTSTXT_OBEY": 0}
    cli.crawl([site("/")], FILES_STORE="files", **settings)
    assert objects(cli) == {site("/"): {}}
    assert 0 < len(busy.hits) <= 4


def test_a_stop_or_a_broken_store_loses_no_file(cli, web):
    released = threading.Event()
    site = web.site({"/": showing("/a.png"), "/a.png": lambda _: released.wait(60) and file(b"a")})
    stopped = cli.worker([site("/")], FILES_STORE="files")
    wait_until(lambda: "/a.png" in site.paths)
    stopped.popen.send_signal(signal.SIGTERM)
    assert "Traceback" not in stopped.wait().stderr

    broken = cli.worker(FILES_STORE="other")
    wait_until(lambda: site.paths.count("/a.png") == 2)
    (cli.folder / "other").rmdir()
    released.set()
    assert "Cannot write to FILES_STORE other" in broken.error()
    assert cli.items() == cli.log() == []

    cli.crawl(FILES_STORE="third")
    assert list(objects(cli)[site("/")]) == [site("/a.png")]
    assert stored(cli.folder / "third") == {name_of(b"a"): b"a"}


@pytest.fixture
def s3(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "*")
    with Rclone("s3", tmp_path / "s3") as server:
        yield server.settings


def test_s3(cli, web, s3):
    site = web.site({"/": showing("/a.png"), "/a.png": file(b"a")})
    talkative = {"LOG_LEVEL": "DEBUG", "LOG_LEVELS": '{"scrapy": "DEBUG"}'}
    worker = cli.crawl([site("/")], FILES_STORE="s3://bucket/some/prefix/", **s3, **talkative)
    assert not [key for key in KEYS.values() if key in worker.stderr]
    entry = objects(cli)[site("/")][site("/a.png")]
    assert entry["obj_stored_url"] == f"s3://bucket/some/prefix/{name_of(b'a')}"
    assert stored(cli.folder / "s3/bucket/some/prefix") == {name_of(b"a"): b"a"}

    for changed, cause in [
        ({"FILES_STORE": "s3://missing"}, "NoSuchBucket"),
        ({"FILES_STORE": "s3://bucket", "AWS_SECRET_ACCESS_KEY": "x"}, "SignatureDoesNotMatch"),
    ]:
        with pytest.raises(UserError, match=cause):
            open_store(MediaOptions.read(s3 | changed))


def test_a_store_that_goes_down_stops_the_worker_and_costs_no_file(cli, web, tmp_path):
    def image(hit):
        if len(site.paths) == 2:
            server.stop()
        return file(b"a")

    site = web.site({"/": showing("/a.png"), "/a.png": image})
    with Rclone("s3", tmp_path / "s3") as server:
        settings = {"FILES_STORE": "s3://bucket", "env": ENV, **server.settings}
        assert "Cannot write to FILES_STORE" in cli.worker([site("/")], **settings).error()
        assert cli.log() == []
        server.start()
        cli.crawl([site("/")], **settings)
    assert list(objects(cli)[site("/")]) == [site("/a.png")]


def test_a_store_that_cannot_be_used(tmp_path):
    (tmp_path / "file").touch()
    for store, message in [(f"{tmp_path}/file", "Cannot write"), ("gs://b", "cannot be gs://")]:
        with pytest.raises(UserError, match=message):
            open_store(MediaOptions(files_store=store))


def test_which_source_of_an_image_is_taken():
    html = """<base href="/b/"><img src="plain.png" srcset="no.png 2x"><img src=""><img src>
        <img src="blank.gif" data-src="lazy.png"><img src="data:image/png,x" srcset="set.png">
        <img srcset="s.png 480w,w_9,h_9/l.png 1080w, m.png 800w">"""
    names = ["plain.png", "lazy.png", "set.png", "w_9,h_9/l.png"]
    assert list(images(Page("http://a.com/", html))) == [f"http://a.com/b/{n}" for n in names]


@given(st.text(" ,.wx1/:a#\n"))
def test_any_srcset_gives_a_web_url_or_nothing(srcset):
    found = list(images(Page("http://a.com/", f'<img srcset="{srcset}">')))
    assert len(found) <= 1
    assert all(url.startswith("http://") for url in found)
