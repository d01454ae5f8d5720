"""A ban whose purge runs out of time."""

import argparse
import itertools
from contextlib import closing
from types import SimpleNamespace

import pytest

from dd_crawler.commands import ban
from dd_crawler.frontier import purge
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.patterns import Pattern
from tests.support.frontier import Frontier
from tests.support.web import page


@pytest.fixture
def frontier(redis_server):
    with closing(Frontier(redis_server, CONCURRENT_REQUESTS_PER_DOMAIN=100)) as opened:
        yield opened


def _ban(frontier, crawl, pattern, *, wait):
    options = argparse.Namespace(lift=False, pattern=True, wait=wait)
    frontier.run(ban.Command().steer(crawl, [pattern], options))


@pytest.mark.parametrize(
    ("sites", "evidence"), [(1, b""), (1200, b""), (1, bytes(64))], ids=["long", "short", "ranked"]
)
def test_a_purge_that_stops_part_way_says_so_and_loses_nothing(
    frontier, monkeypatch, sites, evidence
):
    urls = [f"http://site{n % sites}.org/{n % 2}/{n}" for n in range(1200)]
    worker = frontier.worker()
    worker.add(*urls, evidence=evidence)
    clock = itertools.count()  # a second passes at each look
    monkeypatch.setattr(purge, "time", SimpleNamespace(monotonic=clock.__next__))
    for seconds in itertools.count(1):
        first = frontier.run(purge.purge_matching(frontier.crawl, Pattern("/1/"), seconds))
        if first.urls:
            break
    assert first.urls < 600
    assert not first.is_whole
    assert frontier.missing() == {"banned": first.urls}
    rest = frontier.run(purge.purge_matching(frontier.crawl, Pattern("/1/")))
    assert rest == (600 - first.urls, True)
    assert sorted(worker.drain()) == sorted(urls[::2])


def test_wait_purges_what_the_command_had_no_time_for(frontier, monkeypatch, capsys):
    monkeypatch.setattr(ban, "PURGE_SECONDS", 0)
    frontier.worker().add("http://a.org/print/1", "http://a.org/page/1")
    _ban(frontier, frontier.crawl, "/print/", wait=False)
    said = capsys.readouterr().out
    assert "purged: 0\n" in said
    assert "--wait" in said
    _ban(frontier, frontier.crawl, "/print/", wait=True)
    assert capsys.readouterr().out.endswith("purged: 1\n")


def test_banned_urls_that_stay_queued_are_held_without_a_request(cli, web, frontier, monkeypatch):
    monkeypatch.setattr(ban, "PURGE_SECONDS", 0)
    site = web.site({"/": page("/print/a", "/b"), "/print/a": page(), "/b": page()})
    cli.crawl([site("/")], MAX_PAGES=1)
    crawl = frontier.run(Crawl.find(frontier.connection, "dd_crawler"))
    _ban(frontier, crawl, "/print/", wait=False)
    cli.crawl([site("/")], MAX_PAGES=0)
    assert site.paths == ["/", "/b"]
    assert cli.outcomes()[site("/print/a")] == ("skipped", "banned")

    cli.run("ban", "dd_crawler", "--lift", "--pattern", "/print/")
    cli.run("retry", "dd_crawler", "--reason", "banned")
    cli.crawl([site("/")], MAX_PAGES=0)
    assert site.paths == ["/", "/b", "/print/a"]
