"""Running a crawl again: deeper, by shorter paths, and to refresh it."""

import time

from tests.support.web import Reply, page, tree


def test_a_higher_depth_limit_fetches_exactly_the_newly_allowed_pages(cli, web):
    site = web.site(tree(100, fan_out=3))
    cli.crawl([site("/0")], DEPTH_LIMIT=2)
    assert sorted(site.paths) == sorted(f"/{n}" for n in range(13))
    site.hits.clear()
    cli.crawl([site("/0")], DEPTH_LIMIT=3, workers=2)
    assert sorted(site.paths) == sorted(f"/{n}" for n in range(13, 40))


def test_a_shorter_path_found_late_brings_the_descendants_within_the_limit(cli, web):
    def slow_shortcut(_):
        while "/c" not in site.paths:
            time.sleep(0.05)
        return Reply(page("/c"), delay=0.5)

    chain = {"/a": "/b", "/b": "/c", "/c": "/d", "/d": "/e", "/e": "/f"}
    site = web.site({path: page(link) for path, link in chain.items()})
    site.pages["/short"] = slow_shortcut
    cli.crawl([site("/a"), site("/short")], DEPTH_LIMIT=3)
    assert cli.urls() == [site(path) for path in ("/a", "/b", "/c", "/d", "/e", "/short")]


def test_due_pages_are_revalidated(cli, web):
    def validated(asked, given, value, *links):
        return lambda hit: Reply(
            page(*links), 304 if hit.headers[asked] == value else 200, {given: value}
        )

    date = "Wed, 01 Jan 2025 00:00:00 GMT"
    site = web.site(
        {
            "/": validated("If-None-Match", "ETag", '"1"', "/dated", "/changing"),
            "/dated": validated("If-Modified-Since", "Last-Modified", date),
            "/changing": validated("If-None-Match", "ETag", '"1"'),
            "/new": page(),
        }
    )
    cli.crawl([site("/")], RECRAWL_AFTER=3600)
    assert "already finished" in cli.crawl().stderr
    site.pages["/changing"] = validated("If-None-Match", "ETag", '"2"', "/new")
    cli.crawl(RECRAWL_AFTER=0.01)
    assert {url: outcome for url, (outcome, _) in cli.outcomes().items()} == {
        site("/"): "not_modified",
        site("/dated"): "not_modified",
        site("/changing"): "success",
        site("/new"): "success",
    }
    assert cli.urls() == [site(p) for p in ("/", "/changing", "/changing", "/dated", "/new")]


def test_a_resumed_crawl_keeps_its_items_and_obeys_a_narrower_scope(cli, web):
    outside = web.site({"/": page()})
    site = web.site({"/": page("/a", "/b", outside("/")), "/a": page(), "/b": page()})
    cli.settings["ALLOWED_NETWORKS"] = "127.0.0.0/8"
    cli.crawl([site("/")], "-o", "first.json", output="all.csv", MAX_PAGES=1)
    assert "-O would replace" in cli.start("crawl", "dd_crawler", "-O", "first.json").error()
    assert site("/") in (cli.folder / "first.json").read_text()
    cli.run("fetch", "--spider", "dd_crawler", outside("/once"), MAX_PAGES=0)  # it takes no URLs
    cli.crawl([site("/")], output="all.csv", MAX_PAGES=0, DOMAIN_LIMIT=1, DENY_URLS="/b")
    assert (site.paths, outside.paths) == (["/", "/a"], ["/once"])
    assert len((cli.folder / "all.csv").read_text().splitlines()) == 1 + 2
    assert "Queued 2 " in cli.run("retry", "dd_crawler").stdout
