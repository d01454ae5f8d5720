"""Politeness as the servers see it, with several workers.

A busy machine can only make a server see requests later than they left, so the checks on gaps
allow for one late arrival by looking at runs of requests.
"""

import time
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace

import pytest

from dd_crawler.politeness.health import retry_after
from dd_crawler.politeness.robots import forbids_following
from tests.support.servers import free_port, wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect, tree

LATE = 0.08  # how long a loaded test server may take to notice a request


def star(size):
    return {"/": page(*(f"/{n}" for n in range(size))), **{f"/{n}": page() for n in range(size)}}


def robots(text, **reply):
    return {"/robots.txt": Reply(text, headers={"Content-Type": "text/plain"}, **reply)}


def gaps(hits):
    return [later - earlier for earlier, later in pairwise(sorted(hit.started for hit in hits))]


def most_in_flight(hits):
    return max(sum(o.started <= hit.started < o.ended for o in hits) for hit in hits)


@pytest.fixture(scope="module")
def ruled(tmp_path_factory, shared_redis):
    """Three workers crawl sites whose robots.txt is served in different ways."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        rules = (
            "\ufeffUser-agent: dd-crawler\nDisallow: /1\nAllow: /10\n\nUser-agent: *\nDisallow: /\n"
        )
        with_rules = web.site(star(12) | robots(rules, delay=0.5))
        moved = web.site(
            star(3) | {"/robots.txt": redirect("/rules"), "/rules": "User-agent: *\nDisallow: /2"}
        )
        forbidden = web.site(star(2) | robots("User-agent: *\nDisallow: /", status=403))
        recovers = web.site(
            star(1) | {"/robots.txt": lambda _: Reply("", 503 if len(recovers.hits) < 3 else 200)}
        )
        down = web.site(star(1) | robots("", status=500))
        nofollow = web.site(
            star(2)
            | {"/0": '<meta name="ROBOTS" content="noindex, nofollow"><a href="/no">no</a>'}
            | {"/1": Reply(page("/nor"), headers={"X-Robots-Tag": "nofollow"})}
        )
        seeds = [site("/") for site in web.sites] + [with_rules(f"/{n}") for n in range(12)]
        cli.crawl(seeds, workers=3)
    return SimpleNamespace(
        outcomes=cli.outcomes(),
        with_rules=with_rules,
        moved=moved,
        forbidden=forbidden,
        recovers=recovers,
        down=down,
        nofollow=nofollow,
    )


def test_robots_txt_is_fetched_once_for_all_workers(ruled):
    assert [hit.path for hit in ruled.with_rules.hits].count("/robots.txt") == 1


def test_the_rules_for_our_agent_hold_for_all_workers(ruled):
    site = ruled.with_rules
    assert set(site.pages) - set(site.paths) == {"/1", "/11", "/robots.txt"}
    assert ruled.outcomes[site("/1")] == ("skipped", "robots_denied")


def test_a_robots_txt_that_has_moved_is_obeyed(ruled):
    assert sorted(ruled.moved.paths) == ["/", "/0", "/1", "/rules"]


def test_a_forbidden_robots_txt_has_no_rules(ruled):
    assert sorted(ruled.forbidden.paths) == ["/", "/0", "/1"]


def test_nofollow_is_obeyed_in_a_tag_and_in_a_header(ruled):
    assert sorted(ruled.nofollow.paths) == ["/", "/0", "/1"]


def test_pages_wait_until_robots_txt_answers(ruled):
    assert [hit.path for hit in ruled.recovers.hits] == ["/robots.txt"] * 3 + ["/", "/0"]


def test_a_site_whose_robots_txt_stays_down_is_not_crawled(ruled):
    assert ruled.down.paths == []
    assert ruled.outcomes[ruled.down("/")] == ("failed", "robots_unavailable")


def test_every_request_names_the_crawler(ruled):
    assert all("dd-crawler" in hit.headers["User-Agent"] for hit in ruled.with_rules.hits)


def test_robots_rules_expire(cli, web):
    site = web.site(star(8) | robots("User-agent: *\nDisallow: /nothing"))
    cli.crawl([site("/")], DOWNLOAD_DELAY=0.25, ROBOTSTXT_TTL=1)
    assert 2 <= len(site.hits) - len(site.paths) < 8


@pytest.fixture(scope="module")
def paced(tmp_path_factory, shared_redis):
    """Three workers at the default politeness."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        quick = web.site(star(14))
        slow = web.site(star(9), delay=2)
        asks_for_more = web.site(star(4) | robots("User-agent: *\nCrawl-delay: 0.9"))
        its_other_host = web.site(star(3), host=asks_for_more.host)
        cli.crawl([site("/") for site in web.sites], workers=3, DOWNLOAD_DELAY=None)
    return SimpleNamespace(
        items=cli.items(),
        quick=quick,
        slow=slow,
        asks_for_more=asks_for_more,
        its_other_host=its_other_host,
    )


def test_pacing_loses_no_page(paced):
    assert len(paced.items) == 34


@pytest.mark.parametrize(
    ("name", "delay"), [("quick", 0.25), ("slow", 0.25), ("asks_for_more", 0.9)]
)
def test_the_delay_holds_across_workers(paced, name, delay):
    hits = getattr(paced, name).hits
    assert min(gaps(hits)) > delay - LATE
    assert sum(gaps(hits)) > delay * (len(hits) - 1)


def test_a_crawl_delay_does_not_slow_the_sites_other_hosts(paced):
    assert min(gaps(paced.its_other_host.page_hits)) < 0.9 - LATE


def test_concurrency_holds_across_workers_by_default(paced):
    assert most_in_flight(paced.slow.page_hits) == 4


def test_a_page_that_must_wait_an_hour_does_not_hold_up_the_budget(cli, web):
    sleepy = web.site(star(1) | robots("User-agent: *\nCrawl-delay: 3600"))
    awake = web.site(star(5))
    cli.crawl([sleepy("/"), awake("/")], MAX_PAGES=3)
    assert (sleepy.paths, len(awake.paths)) == ([], 3)


def test_concurrency_holds_across_workers_with_no_delay(cli, web):
    site = web.site(star(60), delay=0.15)
    cli.crawl([site("/")], workers=3, CONCURRENT_REQUESTS_PER_DOMAIN=3)
    assert most_in_flight(site.page_hits) == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_pauses_the_whole_site(cli, web, as_date):
    def busy_once(hit):
        if site.paths.count("/2") > 1:
            return page()
        return Reply(
            "", 429, {"Retry-After": formatdate(time.time() + 3, usegmt=True) if as_date else 2}
        )

    site = web.site(star(6) | {"/2": busy_once})
    cli.crawl([site("/")], workers=2, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    refused = site.paths.index("/2")
    assert gaps(site.page_hits)[refused] > 2 - LATE
    assert len(cli.items()) == 7


def test_retries_back_off_and_then_fail(cli, web):
    site = web.site(star(3) | {"/0": Reply("", 500)})
    cli.crawl([site("/")], RETRY_TIMES=2, RETRY_BACKOFF=0.5, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert site.paths == ["/", "/0", "/1", "/2", "/0", "/0"]
    first, second = gaps([hit for hit in site.hits if hit.path == "/0"])
    assert (first > 0.5, second > 1) == (True, True)
    assert [line["reason"] for line in cli.log() if line["url"] == site("/0")] == ["http_500"]

    site.pages["/0"] = page()
    assert "Queued 1 " in cli.run("retry", "dd_crawler").stdout
    cli.crawl()
    assert len(cli.items()) == 4


@pytest.fixture(scope="module")
def deaths(tmp_path_factory, shared_redis):
    """A crawl of failing sites, and another after one of them has recovered."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        dying = web.site(
            lambda hit: star(300)["/"] if hit.path in ("/", "/robots.txt") else Reply("", 502)
        )
        never_up = f"http://127.0.9.1:{free_port()}"
        healthy = web.site(star(5) | {"/": page("/0"), "/0": Reply(page("/1", "/2"), delay=0.5)})
        its_dead_host = f"http://{healthy.host}:{free_port()}"
        seeds = [f"{origin}/{n}" for origin in (its_dead_host, never_up) for n in range(25)]
        seeds += [dying("/"), healthy("/")]
        cli.crawl(seeds, SITE_FAILURE_LIMIT=2, SITE_COOLDOWN=0.5, DOWNLOAD_DELAY_MAX=0.05)
        first = SimpleNamespace(
            hits=list(dying.hits),
            log=cli.log(),
            outcomes=cli.outcomes(),
            healthy_paths=healthy.paths,
        )

        dying.pages = star(300)
        cli.run("retry", "dd_crawler")
        cli.crawl(SITE_FAILURE_LIMIT=2)
    return SimpleNamespace(first=first, dying=dying, items=cli.items())


def test_a_dead_site_is_given_up_after_a_few_requests_and_a_rest(deaths):
    assert len(deaths.first.hits) < 30
    assert max(gaps(deaths.first.hits)) > 0.5 - LATE


def test_each_url_of_a_dead_site_is_logged_as_failed(deaths):
    assert [line["outcome"] for line in deaths.first.log].count("failed") == 350
    assert deaths.first.outcomes[deaths.dying("/299")] == ("failed", "site_dead")


def test_a_dead_host_does_not_end_the_rest_of_its_site(deaths):
    assert sorted(deaths.first.healthy_paths) == ["/", "/0", "/1", "/2"]


def test_a_dead_site_can_be_retried(deaths):
    assert len(deaths.items) == 305


def test_a_site_that_only_refuses_is_given_up_and_one_that_relents_is_not(cli, web):
    def refusing(lets_through):
        site = web.site(lambda hit: page() if lets_through(len(site.hits)) else Reply("", 429))
        return site

    never, seldom = refusing(lambda n: n == 1), refusing(lambda n: n % 15 == 1)
    seeds = [site(f"/{n}") for site in (never, seldom) for n in range(60)]
    settings = {"SITE_FAILURE_LIMIT": 1, "DOWNLOAD_DELAY_MAX": 0.01, "RETRY_TIMES": 0}
    cli.crawl(seeds, CONCURRENT_REQUESTS_PER_DOMAIN=1, **settings)
    assert (len(never.paths), len(seldom.paths)) == (21, 60)
    assert cli.outcomes()[never("/59")] == ("failed", "site_dead")

    never.pages = seldom.pages = lambda hit: page()
    cli.run("retry", "dd_crawler")
    cli.crawl(**settings)
    assert cli.urls() == sorted(seeds)


def test_slow_sites_do_not_hold_up_fast_ones(cli, web):
    slow = [
        web.site(lambda hit: None if "robots" in hit.path else Reply(page(), delay=40))
        for _ in range(40)
    ]
    fast = web.site(tree(100))
    worker = cli.worker([site(f"/{n}") for site in slow for n in range(4)] + [fast("/0")])
    wait_until(lambda: len(fast.paths) == 100)
    assert sum(len(site.paths) for site in slow) > 100  # more than CONCURRENT_REQUESTS
    assert not any(hit.ended for site in slow for hit in site.page_hits)
    worker.popen.kill()


@pytest.mark.parametrize(
    ("meta", "headers", "expected"),
    [
        ({"robots": "NONE"}, [], True),
        ({"dd-crawler": "nofollow"}, [], True),
        ({"otherbot": "nofollow", "robots": "noindex"}, [], False),
        ({}, [b"otherbot: noindex, nofollow"], False),
        ({}, [b"otherbot: noindex", b"DD-Crawler: nofollow"], True),
        ({}, [b"max-snippet: 20, nofollow"], True),
        ({"robots": "max-image-preview:none"}, [b"max-image-preview: none"], False),
    ],
)
def test_nofollow_is_read_for_our_agent(meta, headers, expected):
    assert forbids_following("dd-crawler", meta, headers) is expected


@pytest.mark.parametrize(
    "header", [None, b"", b"soon", b"-5", b"\xb2", b"Thu, 01 Jan 1970 00:00:00 GMT"]
)
def test_a_useless_retry_after_asks_for_no_pause(header):
    assert retry_after(header) == 0
