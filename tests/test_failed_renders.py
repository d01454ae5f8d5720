"""A render that failed is no success, and a browser that is killed costs no page."""

import contextlib
import os
import signal
import threading
from types import SimpleNamespace

import pytest

from tests.support import obscura
from tests.support.apps import WORDS, descendants, script, shell
from tests.support.cli import Cli
from tests.support.servers import free_port, wait_until
from tests.support.web import Reply, Web, page

LOADS = "fetch('/data' + location.pathname).then((r) => r.json()).then(show)"


def in_order(*replies):
    """Each reply once, and then the last for ever."""
    left = list(replies)
    return lambda hit: left.pop(0) if len(left) > 1 else left[0]


def loading(path, html=""):
    return shell(html=f"{html}<script defer src={path}></script>")


DEAD_PAGES = {f"/{n}": loading("/app.js") for n in range(4)}
INCOMPLETE = "failed", "render_incomplete"


def kill(parent, word):
    for pid, command in descendants(parent).items():
        if word in command and not command.startswith("/bin/sh"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    """One crawl of pages that lack a script or their data, at first or always."""
    with Web() as web:
        site, dead = flaky_site(web), web.site(DEAD_PAGES | {"/": page(*DEAD_PAGES)})
        dead.pages["/app.js"] = Reply("", 500)
        folder = tmp_path_factory.mktemp("failed")
        cli = Cli(folder, REDIS_URL=shared_redis.url, CRAWL_NAME="failed", DOWNLOAD_DELAY=0)
        cli.crawl([site("/"), dead("/")], RETRY_TIMES=1, RETRY_BACKOFF=0.1, RENDER_TIMEOUT=15)
        items = {item["url"]: item for item in cli.items()}
        yield SimpleNamespace(site=site, dead=dead, items=items, outcomes=cli.outcomes())
        cli.close()


def flaky_site(web):
    works, down = script("show('built')"), Reply("", 503)
    gone = f"http://{web.site({}).host}:{free_port()}/counter.js"
    pages = {
        "/stalls": loading("/stalls.js"),
        "/cut": loading("/cut.js"),
        "/unfed": shell(LOADS),
        "/framed": shell(f"show('frame'); {LOADS}"),
        "/never": shell(LOADS),
        "/short": loading(gone, "We are closed today, and open again on Monday at nine."),
        "/counted": shell("show('built')", f"<script async src={gone}></script>"),
    }
    return web.site(
        pages
        | {
            "/": page(*pages),
            "/stalls.js": in_order(Reply("", delay=60), works),
            "/cut.js": in_order(Reply(iter([b"sh"]), headers={"Content-Length": 99}), works),
            "/data/unfed": in_order(down, '"built"'),
            "/data/framed": in_order(down, '"built"'),
            "/data/never": down,
        }
    )


@pytest.mark.parametrize("path", ["/stalls", "/cut", "/unfed", "/framed", "/counted"])
def test_a_page_that_lacks_a_script_or_its_data_once_ends_whole(crawl, path):
    assert "built<p>" in crawl.items[crawl.site(path)]["raw_content"]
    assert crawl.outcomes[crawl.site(path)] == ("success", None)


def test_a_page_that_never_gets_its_data_is_retried_and_then_failed(crawl):
    assert crawl.outcomes[crawl.site("/never")] == INCOMPLETE
    assert crawl.site("/never") not in crawl.items and crawl.site.paths.count("/data/never") == 2


def test_a_short_page_that_lacks_another_sites_script_is_kept_as_failed(crawl):
    assert crawl.outcomes[crawl.site("/short")] == INCOMPLETE
    assert crawl.items[crawl.site("/short")]["metadata"]["render_error"] == "render_incomplete"


def test_failures_do_not_teach_that_a_site_needs_no_browser(crawl):
    assert [url for url in crawl.items if url.startswith(crawl.dead.url)] == [crawl.dead("/")]
    assert {crawl.outcomes[crawl.dead(path)] for path in DEAD_PAGES} == {INCOMPLETE}


def test_a_shell_kept_for_want_of_a_browser_is_counted_and_retry_renders_it(cli, web):
    site = web.site({"/": shell("show('<a href=/next>on</a>')"), "/next": page(text=WORDS)})
    for _ in range(2):
        cli.crawl([site("/")], CHROMIUM_BIN="/absent")
        assert cli.outcomes() == {site("/"): ("failed", "no_browser")}
        assert cli.urls() == [site("/")]
        cli.run("retry", "dd_crawler")
    cli.crawl([site("/")])
    assert cli.urls() == [site("/"), site("/"), site("/next")]
    assert cli.outcomes()[site("/")] == ("success", None)
    assert sorted("needs_browser" in item["metadata"] for item in cli.items()) == [0, 0, 1]


@pytest.mark.parametrize(
    ("backend", "victims"),
    [
        ("playwright", ["run-driver", "chrom", "chrom", "chrom"]),
        ("selenium", ["chromedriver --port", "--type="]),
        ("obscura", ["obscura.py serve"]),
    ],
)
def test_a_killed_browser_or_driver_costs_no_page_and_no_retry(cli, web, backend, victims):
    release = threading.Event()
    site = web.site(
        {
            "/": loading("/held.js"),
            "/held.js": lambda hit: release.wait(100) and script("show('<a href=/next>on</a>')"),
            "/next": shell("show('next')"),
        }
    )
    worker = cli.worker(
        [site("/")],
        RENDER=backend,
        OBSCURA_BIN=obscura.install(cli.folder),
        RETRY_TIMES=0,
        RENDER_TIMEOUT=90,
    )
    for count, victim in enumerate(victims):
        wait_until(lambda count=count: site.paths.count("/held.js") > count)
        kill(worker.popen.pid, victim)
    wait_until(lambda: site.paths.count("/") > len(victims))
    release.set()
    assert "Traceback" not in worker.wait().stderr
    assert cli.outcomes() == dict.fromkeys((site("/"), site("/next")), ("success", None))


def test_a_page_that_always_crashes_the_browser_fails_and_takes_no_other_with_it(cli, web):
    pages = {f"/{n}": shell("setTimeout(() => show('whole'), 500)") for n in range(3)}
    pages["/deadly"] = loading("/deadly.js")
    site = web.site(pages | {"/": page(*pages)})
    site.pages["/deadly.js"] = lambda hit: kill(worker.popen.pid, "chrom") or Reply("", delay=60)
    worker = cli.worker([site("/")], RENDER="browser", RETRY_TIMES=0)
    worker.wait()
    assert cli.outcomes()[site("/deadly")] == ("failed", "browser_crashed")
    assert cli.urls() == [site(path) for path in ("/", "/0", "/1", "/2")]


def test_another_projects_spider_has_a_request_rendered_by_its_meta(cli, web):
    (cli.folder / "spider.py").write_text("""
import scrapy

class Spider(scrapy.Spider):
    name = "mine"

    async def start(self):
        for mode in ("browser", "auto", "plain"):
            meta = {} if mode == "plain" else {"render": mode}
            yield scrapy.Request(f"{self.base}/{mode}", meta=meta)

    def parse(self, response):
        yield {"url": response.url, "built": response.css("#app b::text").get()}
""")
    site = web.site(dict.fromkeys(("/browser", "/auto", "/plain"), shell("show('<b>yes</b>')")))
    worker = cli.run(
        *("runspider", "spider.py", "-a", f"base={site.url}", "-o", "out/items.jl"),
        program=("-m", "scrapy"),
        SCHEDULER="dd_crawler.scheduler.Scheduler",
        TELNETCONSOLE_ENABLED=0,
        REMOTE_CONTROL_ENABLED=0,
    )
    built = {item["url"]: item["built"] for item in cli.items()}
    assert built == {site("/browser"): "yes", site("/auto"): "yes", site("/plain"): None}
    assert "ERROR" not in worker.stderr
