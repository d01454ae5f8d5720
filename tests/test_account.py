"""Every view of a crawl gives the same figures, and they are those that the server saw."""

import html
import json
import os
import random
import re
import signal
import threading
from collections import Counter
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

from dd_crawler.reports.logs import find_logs
from dd_crawler.reports.summary import Summary
from tests.support.cli import Cli
from tests.support.members import KEY, PASSWORD, Members, write_credentials
from tests.support.servers import RedisServer, wait_until
from tests.support.web import Reply, Web, page, redirect

STATES = ("stored", "left_out", "failed", "queued")
PAGES = 20
THRESHOLD = 0.3


class Shop:
    """A site whose pages break and mend, and which keeps its latest answer to each."""

    def __init__(self, web, draw, on_hit, outside):
        self.broken = {f"/{n}" for n in draw.sample(range(PAGES), 5)}
        self.stumbles = {f"/{n}" for n in draw.sample(range(PAGES), 2)}
        self.on_topic = {f"/{n}" for n in draw.sample(range(PAGES), draw.randrange(4, 12))}
        self.answers, self.on_hit, self.outside = {}, on_hit, outside
        self.site = web.site(self.answer)

    def answer(self, hit):
        if hit.path == "/robots.txt":
            return Reply("User-agent: *\nDisallow: /private")
        self.on_hit()
        reply = self.reply(hit.path)
        self.answers[self.site(hit.path)] = reply.status
        return reply

    def reply(self, path):
        if path == "/":
            return Reply(page(*(f"/{n}" for n in range(PAGES)), "/old", "/private", self.outside))
        if path in self.stumbles:
            self.stumbles.remove(path)
            return Reply("Oops", 500)
        if path == "/old":
            return redirect("/0", 301)
        if path in self.broken:
            return Reply("Not found", 404)
        words = "solar panels " if path in self.on_topic else "apple pie "
        return Reply(page(text=words * 20, title=f"Page {path} of {self.site.host}"))


class Ordeal:
    def __init__(self, cli, web, redis):
        self.cli, self.redis, self.draw = cli, redis, random.Random(7)
        outside = web.site({})  # a page for each shop, as a worker notes only one link to a URL
        self.shops = [Shop(web, self.draw, self.on_hit, outside(f"/{n}")) for n in range(3)]
        self.lock, self.hits_left, self.blow, self.server = threading.Lock(), 0, None, None

    def on_hit(self):
        with self.lock:
            self.hits_left -= 1
            if self.hits_left == 0:
                self.blow()

    def kill_workers(self):
        for name in self.redis.client.zrange("dd:{deepdeep:0}:workers", 0, -1):
            os.kill(int(name.split(b"-")[-2]), signal.SIGKILL)

    def run(self, *flags, kills=False):
        self.hits_left, self.blow = self.draw.randrange(12, 20) * kills, self.kill_workers
        seeds = [shop.site("/") for shop in self.shops]
        flags = ("--keywords", "solar", "--workers", 2, *flags)
        settings = {"PAGE_RELEVANCY_THRESHOLD": THRESHOLD, "DOMAIN_LIMIT": 1}
        ended = self.cli.run("run", *seeds, *flags, **settings)
        assert self.hits_left <= 0
        return self.views(ended.stdout)

    def change(self, mended, broken):
        for shop in self.shops:
            shop.broken -= set(self.draw.sample(sorted(shop.broken), mended))
            shop.broken |= {f"/{n}" for n in self.draw.sample(range(PAGES), broken)}

    def ask(self, path, data=None):
        if not self.server:
            process = self.cli.start("serve", "--port", 0)
            said = wait_until(lambda: process.stdout or process.stderr)
            self.server = re.search(r"http://127.0.0.1:\d+", said)[0]
        with build_opener(ProxyHandler({})).open(self.server + path, data) as reply:
            return reply.read().decode()

    def views(self, terminal):
        samples = re.findall(r"^dd_crawler_(\S+) (\S+)$", self.ask("/metrics"), re.MULTILINE)
        return SimpleNamespace(
            terminal=terminal,
            status=json.loads(self.ask("/status")),
            metrics={name: float(value) for name, value in samples},
            report=(self.cli.folder / "out/report.html").read_text(),
            logs=Summary(find_logs(self.cli.folder / "out")),
            answers={url: n for shop in self.shops for url, n in shop.answers.items()},
        )


@pytest.fixture(scope="module")
def ordeal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("account")
    with RedisServer(folder / "redis") as redis, Web() as web:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.05, SKIP_JUNK=0)
        try:
            ordeal = Ordeal(cli, web, redis)
            steps = ordeal.steps = {"stopped": ordeal.run("--max-pages", 15)}
            ordeal.listed_when_stopped = cli.run("missing").stdout
            steps["resumed"] = ordeal.run("--max-pages", 0, kills=True)
            ordeal.change(mended=2, broken=0)
            ordeal.ask("/retry", b"{}")
            steps["retried"] = ordeal.run()
            ordeal.change(mended=1, broken=3)
            steps["refreshed"] = ordeal.run("--refresh", kills=True)
            yield ordeal
        finally:
            cli.close()


@pytest.fixture(params=["stopped", "resumed", "retried", "refreshed"])
def step(request, ordeal):
    return ordeal.steps[request.param]


def urls_in(figures):
    return [figures[state] for state in STATES]


def urls_printed(text):
    line = re.search(r"(\d+) URLs known: (\d+) stored, (\d+) left out, (\d+) failed, (\d+) q", text)
    known, *urls = map(int, line.groups())
    assert known == sum(urls)
    return urls


def test_the_status_has_what_the_server_saw(step):
    figures, answers = step.status["figures"], Counter(step.answers.values())
    assert (figures["stored"], figures["failed"]) == (answers[200], answers[404])
    # Each site also has its front page, a redirect, a forbidden page and a link to another site.
    assert figures["known"] == sum(urls_in(figures)) == 3 * (PAGES + 4)
    assert sum(a["urls"] for a in step.status["absences"]) == sum(urls_in(figures)[1:3])


def test_the_terminal_agrees(step):
    assert urls_printed(step.terminal) == urls_in(step.status["figures"])
    assert f"a harvest of {step.status['harvest']:.1%}" in step.terminal


def test_the_metrics_agree(step):
    gauges = [step.metrics[f'urls{{crawl="deepdeep",state="{state}"}}'] for state in STATES]
    assert gauges == urls_in(step.status["figures"])


def test_the_report_agrees(step):
    cards = dict(re.findall(r"<h2>([\w ]+)</h2><strong>(.*?)</strong>", step.report))
    shown = [int(cards[name]) for name in ("Stored", "Left out", "Failed", "Queued")]
    assert shown == urls_in(step.status["figures"])
    assert cards["Harvest"] == f"{step.status['harvest']:.1%}"
    assert html.escape(step.status["verdict"]) in step.report


def test_the_logs_alone_agree(step):
    for name in ("stored", "failed", "scored", "relevant"):
        assert getattr(step.logs.figures, name) == step.status["figures"][name], name
    assert step.logs.threshold == THRESHOLD


def test_sites_have_one_ranking(ordeal):
    step = ordeal.steps["stopped"]
    ranked = [(site.site, site.weight) for site in step.logs.best_sites(9) if site.relevant]
    assert ranked == [(site, round(weight, 4)) for site, weight in step.status["relevant_domains"]]
    assert ranked


def test_a_retry_lowers_the_failures_and_no_counter_ever_falls(ordeal):
    steps = list(ordeal.steps.values())
    assert [step.status["figures"]["failed"] for step in steps[1:3]] == [15, 9]
    for name in (name for name in steps[-1].metrics if "_total" in name):
        values = [step.metrics.get(name, 0) for step in steps]
        assert values == sorted(values), name


def test_the_commands_agree(ordeal):
    figures = ordeal.steps["refreshed"].status["figures"]
    printed = [ordeal.cli.start(*words) for words in (["queue_stats"], ["response_stat", "out"])]
    for text in (process.wait().stdout for process in printed):
        assert urls_printed(text) == urls_in(figures)
        assert f"{figures['relevant']} relevant" in text


def test_a_stopped_crawls_report_says_what_was_asked_and_what_is_left(ordeal):
    step = ordeal.steps["stopped"]
    queued = step.status["figures"]["queued"]
    assert queued and f"{queued} URLs still queued" in step.report
    for words in ("Not complete", "limit of 15 pages", "<dd>solar</dd>", "pages: 15"):
        assert words in step.report
    assert all(shop.site("/").removeprefix("http://") in step.report for shop in ordeal.shops)
    assert re.search(r">Page /\d+ of 127", step.report)


def test_missing_lists_the_queue(ordeal):
    listed = dict(line.split("\t") for line in ordeal.listed_when_stopped.splitlines())
    figures = ordeal.steps["stopped"].status["figures"]
    expected = Counter({"queued": figures["queued"], "failed/http_404": figures["failed"]})
    assert Counter(listed.values()) == expected


def test_missing_lists_each_url_once_by_its_latest_reason(ordeal):
    answers, sites = ordeal.steps["refreshed"].answers, [shop.site for shop in ordeal.shops]
    expected = [f"{url}\tfailed/http_404" for url, status in answers.items() if status == 404]
    expected += [f"{site('/private')}\trobots_denied" for site in sites]
    expected += [f"{site('/')}\tlinks/offsite" for site in sites]
    assert sorted(ordeal.cli.run("missing", "--all").stdout.splitlines()) == sorted(expected)


def test_missing_refuses_an_unknown_reason(ordeal):
    assert "has http_404, offsite" in ordeal.cli.start("missing", "--reason", "gone").error()


def test_a_run_tells_of_its_logins_and_of_urls_beyond_a_limit(cli, web):
    good, bad = Members(web, 2), Members(web, 2)
    deep = web.site({"/0": page("/1", title="Front")})
    deep.pages["/1"] = page(*(f"/deep/{n}" for n in range(600)))
    plain = good.members_page
    good.members_page = lambda path, sid: (
        f"<title>Yours is {PASSWORD}</title>{plain(path, sid)}"
        if sid in good.sessions
        else plain(path, sid)
    )
    arguments = write_credentials(cli, good("/"), wrong=[bad("/login")])
    ended = cli.run("run", good("/"), bad("/"), deep("/0"), "--depth", 1, *arguments, env=KEY)

    assert f"Logged in to {good.site.host}" in ended.stderr
    failure = f"{bad.site.host}: login failed: the site refused the user name or password."
    report = (cli.folder / "out/report.html").read_text()
    assert failure in ended.stdout and failure in report
    assert re.search(r"60\d URLs beyond the depth limit", report) and ">Front</a>" in report
    assert "Yours is" in report and "c0rrect" not in report + json.dumps(cli.log())
    listed = cli.run("missing", "--reason", "too_deep").stdout
    assert listed.count("/deep/") == 600
