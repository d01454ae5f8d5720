"""The deepdeep spider through the command."""

import joblib
import numpy as np
import pytest

from dd_crawler.focus.model.budget import SETTLED_AFTER
from tests.support.cli import read_lines
from tests.support.deepdeep_file import write_deepdeep_file
from tests.support.servers import RedisServer, wait_until
from tests.support.topical import BirdCounter, Sluggard, UrlReader, harvest, magazine, prose
from tests.support.web import page, redirect

# With fewer pages a crawl would run out of links to birds, and its harvest would be down to luck.
LARGE = 900


def crawl(cli, seeds, *arguments, **settings):
    """Gives the worker, and the items that it wrote. With one request at a time, few pages are
    fetched before the links of the last one have been weighed."""
    output = f"out/{len(cli.processes)}_items.jl"
    pairs = [word for argument in arguments for word in ("-a", argument)]
    settings = {"CONCURRENT_REQUESTS": 1, **settings}
    worker = cli.worker(seeds, *pairs, spider="deepdeep", output=output, **settings).wait()
    return worker, read_lines(cli.folder / output)


def urls(items):
    return [item["url"] for item in items]


def scores(items):
    return {item["url"]: item["metadata"].get("page_score") for item in items}


def test_keywords_focus_a_crawl_and_a_later_worker_needs_no_arguments(cli, web):
    site = web.site(magazine(LARGE))
    _, first = crawl(cli, [site("/1")], "keywords=bird, feather, nest", MAX_PAGES=15)
    _, later = crawl(cli, (), MAX_PAGES=30)
    assert harvest(urls(first)) > 0.5
    assert harvest(urls(later)) > 0.7
    agreed = [(score >= 0.5) == harvest([url]) for url, score in scores(first + later).items()]
    assert sum(agreed) >= 28


def test_a_worker_with_another_topic_is_refused(cli, web):
    crawl(cli, [web.site(magazine(12))("/0")], "keywords=bird", MAX_PAGES=1)
    other = cli.worker((), "-a", "keywords=engine", spider="deepdeep")
    assert "another topic" in other.error()


def test_a_crawls_model_serves_explain_and_a_new_crawl(cli, web):
    site = web.site(magazine(LARGE))
    crawl(cli, [site("/1")], "keywords=bird, feather, nest", MAX_PAGES=30)
    crawl(cli, (), MAX_PAGES=200, CONCURRENT_REQUESTS=4)  # it has yet to see where bad links lead
    saved = cli.run("train", "links", "--crawl", "deepdeep").stdout
    assert "has learnt from 200 pages" in saved
    shown = cli.run("explain", site("/6"), "--crawl", "deepdeep", "--top", 1).stdout
    best, worst = [line.split()[1] for line in shown.splitlines() if '"' in line]
    assert (harvest([best]), harvest([worst])) == (1, 0)
    assert ": relevant" in shown

    _, again = crawl(cli, [site("/2")], "clf=Q.joblib", MAX_PAGES=50, CRAWL_NAME="again")
    assert harvest(urls(again)) > 0.7


def test_seeds_are_the_examples_when_nothing_is_given(cli, web):
    site = web.site(magazine(LARGE))
    _, items = crawl(cli, [site("/0"), site("/6"), site("/12")], MAX_PAGES=25)
    assert harvest(urls(items)) > 0.7
    _, resumed = crawl(cli, (), MAX_PAGES=28)
    assert len(resumed) == 3
    assert None not in scores(resumed).values()  # its first pages are judged by what was learnt


def test_seeds_with_no_text_give_no_scores_and_say_so(cli, web):
    site = web.site(magazine() | {"/app": "<a href=/0></a>"})
    worker, items = crawl(cli, [site("/app")], MAX_PAGES=4)
    assert list(scores(items).values()) == [None] * 4
    assert worker.stderr.count("No seed has brought any text") == 1


def test_a_worker_with_a_slow_classifier_stops_and_gives_back_what_it_has_not_scored(cli, web):
    site = web.site({f"/{n}": page(text="bird") for n in range(100)})
    joblib.dump(Sluggard(), cli.folder / "clf.joblib")
    seeds = [site(path) for path in site.pages]
    worker = cli.worker(seeds, "-a", "page_clf=clf.joblib", spider="deepdeep")
    wait_until(lambda: len(site.paths) > 60)
    worker.popen.terminate()
    worker.wait(status=None)
    stats = cli.stats("deepdeep")
    assert len(cli.items()) < 60
    assert stats["len"] + len(cli.items()) == 100


def test_pages_are_not_scored_before_the_examples_have_come(cli, web):
    site = web.site(magazine(LARGE))
    pages = {"/a": redirect("/b"), "/b": prose("birds", 1), "/c": prose("birds", 2)}
    slow = web.site({**pages, "/d": prose("cars")}, delay=0.2)
    (cli.folder / "examples.txt").write_text(f"{slow('/a')}\n{slow('/c')}\n-{slow('/d')}")
    seeds = [site("/0"), site("/1")]
    _, items = crawl(cli, seeds, "examples=examples.txt", MAX_PAGES=25, CONCURRENT_REQUESTS=6)
    scored = scores(items)
    assert [scored.pop(slow(path)) for path in ("/b", "/c", "/d")] == [1, 1, 0]
    assert scored[site("/0")] > 0.5 > scored[site("/1")]
    assert harvest(list(scored)) > 0.5


def test_a_classifier_teaches_workers_that_lack_it_and_no_page_is_lost(cli, web):
    site = web.site(magazine(SETTLED_AFTER + 150))  # it is crawled whole, so it is no larger
    joblib.dump(BirdCounter(), cli.folder / "clf.joblib")
    _, first = crawl(cli, [site("/0")], "page_clf=clf.joblib", MAX_PAGES=15)
    joiner, later = crawl(cli, (), MAX_PAGES=30)
    # A claim may come just before or after a page's links, so the order varies. Chance gives 0.3.
    assert harvest(urls(first)) > 0.5
    assert harvest(urls(later)) > 0.5
    assert set(scores(later).values()) == {None}
    assert "scores no pages" in joiner.stderr

    poisoned = next(path for path in site.pages if path not in site.paths)
    site.pages[poisoned] = page(text="poison")
    arguments = ("-a", "page_clf=clf.joblib")
    for worker in [cli.worker((), *arguments, spider="deepdeep", MAX_PAGES=999) for _ in range(2)]:
        worker.wait()
    assert len(site.paths) == len(set(site.paths)) > len(site.pages) - 10
    assert cli.outcomes()[site(poisoned)] == ("failed", "exception")
    assert cli.urls() == sorted(site(path) for path in site.paths if path != poisoned)


def test_a_deepdeep_file_orders_links_for_every_worker(cli, web):
    other = web.site({"/": page()})
    site = web.site({"/0": page(other("/"), "/1"), "/1": page(other("/2"), "/2"), "/2": page()})
    weights = np.zeros(33)
    weights[16] = 0.5  # for staying on the site
    write_deepdeep_file(cli.folder / "Q.joblib", weights, 16)
    joblib.dump(UrlReader(), cli.folder / "clf.joblib")
    given = ("clf=Q.joblib", "page_clf=clf.joblib", "classifier_input=text_url")
    _, items = crawl(cli, [site("/0")], *given, MAX_PAGES=1)
    _, later = crawl(cli, (), *given[1:], MAX_PAGES=9, ALLOWED_NETWORKS="127.0.0.0/8")
    priorities = {item["url"]: item["metadata"]["priority"] for item in later}
    assert priorities == {site("/1"): 7500, site("/2"): 7500, other("/"): 2500}
    assert (scores(items)[site("/0")], scores(later)[site("/1")]) == (0.1, 0.9)


def test_discovery_keeps_the_best_sites_and_finishes(cli, web):
    late = web.site({"/": page()})

    def chain(subjects, delay, *last):
        pages = {f"/{n}": page(f"/{n + 1}", text=prose(s, n)) for n, s in enumerate(subjects)}
        return web.site(pages | {f"/{len(subjects)}": page(*last)}, delay=delay)

    best = [chain(["birds"] * 30, 0.02, late("/")) for _ in range(2)]
    poor = chain(["cars"] * 2000, 0.02)
    settings = {"QUEUE_MAX_RELEVANT_DOMAINS": 2, "RESTRICT_DELAY": 0, "GOOD_LINK_SCORE": 0}
    settings |= {"ALLOWED_NETWORKS": "127.0.0.0/8", "CONCURRENT_REQUESTS": 8}
    worker, _ = crawl(
        cli, [site("/0") for site in (*best, poor)], "keywords=bird, nest", **settings
    )

    assert [len(site.paths) for site in (*best, late)] == [31, 31, 0]
    assert len(poor.paths) < 30
    assert "Keeping to the 2 most relevant sites" in worker.stderr
    stats = cli.stats("deepdeep")
    assert {site for site, _ in stats["relevant_domains"]} == {site.host for site in best}
    assert stats["len"] == 0


def test_discovery_without_page_scores_is_refused(cli, web):
    unscored = cli.worker([web.site({})("/")], QUEUE_MAX_RELEVANT_DOMAINS=2)
    assert "needs pages to be scored" in unscored.error()


def test_pagination_goes_first_and_adds_no_depth(cli, web):
    def listing(number):
        pager = "".join(
            f'<a href="/list?page={n}">{n}</a> ' for n in (number - 1, number + 1) if 0 < n < 6
        )
        after = f'<a href="/list?page={number + 1}">Next »</a>' * (number < 5)
        return f'<a href="/item{number}">An item</a> <div class="pagination">{pager}{after}</div>'

    lists = [f"/list?page={number}" for number in range(1, 6)]
    pages = {path: listing(number) for number, path in enumerate(lists, 1)}
    site = web.site(pages | {f"/item{n}": page("/deep") for n in range(1, 6)})
    cli.crawl([site(lists[0])], AUTOPAGER=1, DEPTH_LIMIT=1, CONCURRENT_REQUESTS=1)
    found = {item["url"].removeprefix(site.url): item["metadata"] for item in cli.items()}
    items = [f"/item{n}" for n in range(1, 6)]
    depths = {path: metadata["depth"] for path, metadata in found.items()}
    assert depths == dict.fromkeys(lists, 0) | dict.fromkeys(items, 1)
    assert min(found[path]["priority"] for path in lists) > found[items[0]]["priority"]
    assert site.paths[:2] == lists[:2]


def test_links_that_lead_to_no_page_lose_their_place(cli, web):
    pages = magazine()
    for path in pages:
        source = f'<a href="/source{path}.txt">bird nest</a>'
        pages[path] = f"<div class=source>{source}</div>{pages[path]}"
    site = web.site(pages, delay=0.02)
    crawl(cli, [site("/0")], "keywords=bird, nest", MAX_PAGES=30)
    assert 0 < sum("source" in path for path in site.paths) < 15


@pytest.mark.parametrize("fault", ["emptied", "down"])
def test_a_worker_that_is_scoring_pages_still_stops_without_redis(cli, web, tmp_path, fault):
    site = web.site(magazine(2000), delay=0.01)
    with RedisServer(tmp_path / "redis") as server:
        arguments = [site("/0")], "-a", "keywords=bird"
        worker = cli.worker(*arguments, spider="deepdeep", REDIS_URL=server.url)
        wait_until(lambda: len(site.paths) > 30)
        if fault == "emptied":
            server.client.flushall()
        else:
            server.kill()
            wait_until(lambda: "Paused until Redis" in worker.stderr)
            worker.popen.terminate()
        last_line = worker.wait(status=1).stderr.splitlines()[-1]
    assert ("is gone" if fault == "emptied" else "did not answer") in last_line
    assert "Traceback" not in worker.stderr
