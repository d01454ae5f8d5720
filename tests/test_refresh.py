"""`run --refresh`: what it asks for, what it writes, and what `export --changes` makes of that."""

import gzip
import shutil
import signal
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from dd_crawler.refresh.store import StoredPages
from dd_crawler.refresh.versions import PageVersion
from dd_crawler.runner.plan import Plan
from tests.released.site import KEY, serve
from tests.support.articles import article, paragraph
from tests.support.cli import ROOT, Cli, read_lines
from tests.support.servers import RedisServer
from tests.support.web import Reply, Web, redirect


def story(n, *links, head=""):
    return article(f"Story {n}", paragraph(n), paragraph(n + 1000), links=links, head=head)


def tagged(html, tag):
    def reply(hit):
        is_same = hit.headers["If-None-Match"] == tag
        return Reply("" if is_same else html, 304 if is_same else 200, {"etag": tag})

    return reply


def changes(cli, site):
    cli.run("export", "out", "--changes", "-o", "changes.jsonl")
    rows = read_lines(cli.folder / "changes.jsonl")
    return {row["url"].removeprefix(site.url): row["change"] for row in rows}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory, shared_redis):
    """One crawl, and two refreshes of it while the site changes."""
    web, folder = Web(), tmp_path_factory.mktemp("refreshed")
    cli = Cli(folder, REDIS_URL=shared_redis.url, DOWNLOAD_DELAY=0, RETRY_TIMES=0)
    names = ["/tagged", "/menu", "/retagged", "/edited", "/deleted", "/flaky", "/moved", "/away"]
    site = web.site({name: story(n) for n, name in enumerate(names, 1)})
    site.pages |= {
        "/": story(0, *names, "/unwritten"),
        "/tagged": tagged(story(1), '"1"'),
        "/retagged": tagged(story(3), '"1"'),
    }
    runs = [SimpleNamespace(said=cli.run("run", site("/")).stdout)]
    edits = {
        "/menu": story(2, "/new"),
        "/new": story(20),
        "/unwritten": story(21),
        "/retagged": tagged(story(3, "/"), '"2"'),
        "/edited": story(40),
        "/deleted": None,
        "/flaky": Reply("Oops", 500),
        "/moved": redirect("/target", 301),
        "/target": story(7),
        "/away": redirect("/", 302),
    }
    for edit in (edits, {"/deleted": story(5), "/flaky": story(6)}):
        site.pages |= edit
        site.hits.clear()
        said = cli.run("run", "--refresh").stdout
        asked = {hit.path: hit.headers["If-None-Match"] for hit in site.page_hits}
        runs.append(SimpleNamespace(said=said, asked=asked, paths=site.paths))
        runs[-1].changes = changes(cli, site)
    stored = Counter(url.removeprefix(site.url) for url in cli.urls())
    yield SimpleNamespace(runs=runs, stored=stored, names=names, folder=folder)
    cli.close()
    web.close()


def test_each_stored_page_is_asked_for_once(refreshed):
    new = ["/new", "/unwritten", "/target"]
    assert sorted(refreshed.runs[1].paths) == sorted(["/", *refreshed.names, *new])


def test_requests_are_conditional_on_the_latest_validators(refreshed):
    first, second = (run.asked for run in refreshed.runs[1:])
    assert (first["/tagged"], first["/retagged"], second["/retagged"]) == ('"1"', '"1"', '"2"')


def test_only_a_change_to_the_main_content_is_written(refreshed):
    assert [path for path, count in refreshed.stored.items() if count > 1] == ["/edited"]


def test_changes_are_new_changed_or_gone_and_a_passing_failure_is_none(refreshed):
    assert refreshed.runs[1].changes == {
        **dict.fromkeys(("/new", "/unwritten", "/target"), "new"),
        **dict.fromkeys(("/deleted", "/moved"), "gone"),
        "/edited": "changed",
    }


def test_a_page_that_comes_back_is_new_and_what_went_earlier_is_not_repeated(refreshed):
    assert refreshed.runs[2].changes == {"/deleted": "new"}


def test_the_ending_counts_the_changes_and_names_the_export(refreshed):
    assert "dd-crawler export out -o corpus.parquet" in refreshed.runs[0].said
    assert "4 unchanged, 1 changed, 3 new" in refreshed.runs[1].said
    assert "dd-crawler export out --changes" in refreshed.runs[1].said


def test_a_finished_refresh_leaves_no_copy_of_the_pages(refreshed):
    assert not list(refreshed.folder.glob("out/*.sqlite"))


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_crawl_at_its_limit_gets_its_pages_and_new_links_but_not_its_old_queue(
    cli, web, partitions
):
    links = [f"/{n}" for n in range(1, 9)]
    site = web.site({"/": story(0, *links), **{path: story(int(path[1:])) for path in links}})
    cli.run("run", site("/"), "--max-pages", 3, REDIS_PARTITIONS=partitions)
    stored, site.hits = site.paths, []
    site.pages |= {path: story(50 + n, "/new") for n, path in enumerate(stored)}
    site.pages["/new"] = story(60)
    cli.run("run", "--refresh")
    assert sorted(site.paths) == sorted([*stored, "/new"])
    assert changes(cli, site) == dict.fromkeys(stored, "changed") | {"/new": "new"}


def test_a_full_site_is_refreshed(cli, web):
    site = web.site({"/": story(0, "/1", "/2"), "/1": story(1), "/2": story(2)})
    cli.run("run", site("/"), "--max-pages-per-site", 2)
    stored, site.hits = site.paths, []
    cli.run("run", "--refresh")
    assert sorted(site.paths) == sorted(stored)


def test_a_stopped_refresh_resumes_and_its_changes_cover_both_runs(cli, web):
    site = web.site({"/": story(0, "/1", "/2"), "/1": story(1), "/2": story(2)})
    cli.run("run", site("/"))
    release = threading.Event()
    site.pages |= {"/1": story(11), "/2": lambda _: release.wait(120) and story(12)}
    first = cli.start("run", "--refresh")
    until(lambda: (cli.folder / "out/worker-1.log.jl").read_text().count("\n") == 5)
    first.popen.send_signal(signal.SIGINT)
    first.wait(130)
    release.set()
    site.hits.clear()
    cli.run("run", "--refresh")
    assert site.paths == ["/2"]
    assert changes(cli, site) == {"/1": "changed", "/2": "changed"}


def test_a_folder_whose_redis_has_gone_is_refreshed_within_its_scope(cli, web, redis_server):
    outside = web.site({"/": story(9)})
    site = web.site({"/": story(0, "/1"), "/1": story(1), "/2": story(2)})
    cli.run("run", site("/"), "--name", "lost", ALLOWED_NETWORKS="127.0.0.0/8")
    cli.run("reset", "lost")
    site.pages["/1"] = story(1, "/", "/2", outside("/"))
    cli.run("run", "--refresh")
    assert (cli.urls(), outside.hits) == ([site("/"), site("/1"), site("/2")], [])


def test_a_released_crawl_is_refreshed(tmp_path, web):

    released = ROOT / "tests/released/0.1.0"
    shutil.copytree(released / "out", tmp_path / "out")
    (tmp_path / "dump.rdb").write_bytes(gzip.decompress((released / "dump.rdb.gz").read_bytes()))
    with RedisServer(tmp_path) as redis:
        site, cli = serve(web), Cli(tmp_path, REDIS_URL=redis.url)
        before = cli.urls()
        cli.run("run", "--refresh", env=KEY)
    assert (sorted(map(site, site.paths)), cli.urls()) == (before, before)


def test_a_folder_with_no_crawl_cannot_be_refreshed(cli):
    assert "no crawl to refresh" in cli.start("run", "--refresh").error()


def test_recrawl_after_works_when_only_a_later_run_gives_it(cli, web):
    site = web.site({"/": story(0, "/1"), "/1": story(1)})
    cli.run("run", site("/"))
    cli.run("run", RECRAWL_AFTER=3600)
    assert len(site.paths) == 2
    site.pages["/1"] = story(11)
    cli.run("run", RECRAWL_AFTER=0.01)
    assert (len(site.paths), cli.urls()) == (4, [site("/"), site("/1"), site("/1")])


def test_a_worker_with_no_folder_says_why_a_late_recrawl_after_revisits_nothing(cli, web):
    cli.crawl([web.site({"/": story(0)})("/")])
    assert "RECRAWL_AFTER cannot revisit" in cli.crawl(RECRAWL_AFTER=0.01).stderr


def test_a_continuous_crawl_comes_back_sooner_to_a_page_that_changes(cli, web):
    site = web.site({"/still": story(0), "/busy": lambda _: story(len(site.hits))})
    seeds = [site("/still"), site("/busy")]
    worker = cli.worker(seeds, RECRAWL_AFTER=0.4, SCHEDULER_IDLE_BEFORE_CLOSE=600)
    until(lambda: site.paths.count("/busy") >= site.paths.count("/still") + 5)
    worker.popen.terminate()
    worker.wait(status=None)
    assert site.paths.count("/still") > 1
    assert cli.urls().count(site("/still")) == 1


def test_a_worker_compares_with_the_pages_in_stored_pages_file(tmp_path):
    plan = Plan([], tmp_path, 1, {}, {}, (), None, False)
    setting = f"STORED_PAGES_FILE={plan.stored_pages_file}"
    assert setting not in plan.command_of(1, "crawl", None)
    StoredPages(plan.stored_pages_file).close()
    assert setting in plan.command_of(1, "crawl", None)


def test_a_block_that_only_enters_the_main_content_is_no_change():
    blocks = frozenset({"Menu", "Yes", "No"})
    version = PageVersion(["Yes", "No"], blocks)
    assert version.has_content_of(PageVersion(["Menu", "Yes", "No"], blocks))
    assert not version.has_content_of(PageVersion(["No", "Yes"], blocks))
    assert not version.has_content_of(PageVersion(["Yes", "No", "New"], blocks | {"New"}))


def test_breadcrumbs_that_vary_are_no_change():
    def version(*visited):
        trail = " • ".join(f"<a href=/{name}>{name}</a>" for name in visited)
        html = f"<div class=breadcrumbs>Trace: {trail}</div><p>A short note.</p>"
        return PageVersion.of(html, is_html=True)

    assert version("start").digest("/") == version("start", "fish").digest("/")
