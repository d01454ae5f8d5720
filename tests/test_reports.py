import csv
import gzip
import io
import json
import random
import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from rich.console import Console

from dd_crawler.errors import UserError
from dd_crawler.reports import logs
from dd_crawler.reports.files import write_charts, write_report
from dd_crawler.reports.summary import Gap, Summary
from dd_crawler.reports.terminal import print_summary
from dd_crawler.reports.timeline import PAGES
from dd_crawler.reports.wording import duration

START = 1_800_000_000


def line(second, url, score=None, outcome="success", reason=None, depth=1):
    fields = {"url": url, "score": score, "outcome": outcome, "reason": reason, "depth": depth}
    return json.dumps({"time": START + second, **fields}) + "\n"


def summarise(folder, *texts, threshold=0.5):
    for n, text in enumerate(texts):
        (folder / f"w{n}.log.jl").write_bytes(text.encode() if isinstance(text, str) else text)
    return write_report(folder, threshold)


def printed(summary):
    console = Console(file=io.StringIO(), width=200)
    print_summary(summary, console, 10, charts=True)
    return console.file.getvalue()


FIRST = (
    line(0, "https://www.birds.org/", 0.9, depth=0)
    + line(2, "https://shop.birds.org:8443/owls", 0.5, depth=3)
    + line(4, "https://birds.org/gone", outcome="failed", reason="http_404")
    + line(10, "https://cars.com/", 0.1)
)
SECOND = (
    line(1, "https://a.github.io/", 0.7)
    + line(3, "https://b.github.io/", outcome="failed", reason="blocked")
    + line(5, "https://cars.com/account", outcome="auth_wall", reason="login_form")
    + line(6, "https://cars.com/private", outcome="skipped", reason="robots_denied")
    + line(7, "https://cars.com/old", outcome="redirected")
)


def test_totals_sites_pages_and_gaps(tmp_path):
    summary = summarise(tmp_path, FIRST, SECOND)

    assert (summary.requests, summary.pages, summary.relevant, summary.failed) == (9, 4, 3, 2)
    assert summary.harvest == 0.75
    assert summary.pages_per_second == pytest.approx(0.4, rel=0.01)
    assert summary.best_sites(9) == [
        ("birds.org", 3, 2, 2, 1, 3, 1.4, 0.7),
        ("a.github.io", 1, 1, 1, 0, 1, 0.7, 0.7),
        ("cars.com", 4, 1, 0, 0, 1, 0.1, 0.1),
        ("b.github.io", 1, 0, 0, 1, 1, 0, 0),
    ]
    assert [page.score for page in summary.best_pages] == [0.9, 0.7, 0.5, 0.1]
    assert {gap: [ending.reason for ending in ends] for gap, ends in summary.gaps.items()} == {
        Gap.FAILED: ["http_404"],
        Gap.AUTH_WALL: ["login_form"],
        Gap.BLOCKED: ["blocked"],
        Gap.ROBOTS: ["robots_denied"],
    }
    assert write_report(tmp_path, threshold=0.8).relevant == 1


def test_a_page_fetched_again_for_its_links_counts_once(tmp_path):
    summary = summarise(tmp_path, FIRST + line(11, "https://cars.com/", 0.1, reason="links_only"))
    assert (summary.requests, summary.pages) == (5, 3)
    assert sum(ending.count for ending in summary.outcomes) == 5


def test_a_threshold_of_zero_makes_every_page_relevant_and_nothing_else(tmp_path):
    text = FIRST + line(11, "https://cars.com/dull", 0.0)
    assert summarise(tmp_path, text, threshold=0).harvest == 1


def test_a_log_of_the_old_crawler_has_only_pages_and_its_zeros_are_no_topic(tmp_path):
    old = {"id": "x", "parent": None, "depth": 0, "priority": 0, "score": 0.0, "n_crawled": 1}
    text = "".join(
        json.dumps({"time": n, "url": f"http://a.com/{n}", **old}) + "\n" for n in (1, 2)
    )
    summary = summarise(tmp_path, text)

    assert (summary.pages, summary.harvest, summary.gaps) == (2, None, {})
    assert "Harvest" not in printed(summary) + (tmp_path / "report.html").read_text()


def test_torn_and_foreign_lines_are_counted_and_cost_no_others(tmp_path):
    whole = line(1, "http://a.com/é")
    bad = [whole[:30], "[1]", '{"time": "noon", "url": "http://a.com/"}', '{"time": 1e99}', "\0\0"]
    text = f"\ufeff{whole}\n" + "".join(f"{junk}\r\n{whole}" for junk in bad)
    summary = summarise(tmp_path, text.encode() + b'{"time": 1, "url": "http://a.com/\xc3')

    assert (summary.pages, summary.unreadable) == (6, 6)
    assert "6 unreadable lines" in (tmp_path / "report.html").read_text()


def test_gzipped_logs_and_logs_of_one_name(tmp_path):
    paths = [tmp_path / folder / "w.log.jl.gz" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(gzip.compress(FIRST.encode()))
    summary = Summary([*paths, paths[0]], 0.5)
    assert summary.requests == 8
    assert len({worker.name for worker in summary.workers}) == 2

    paths[0].write_bytes(paths[0].read_bytes() * 2 + paths[0].read_bytes()[:12])  # torn by a kill
    assert write_report(paths[0].parent).requests == 8

    paths[0].write_text(FIRST)
    with pytest.raises(UserError, match="Cannot read"):
        Summary(paths, 0.5)


@pytest.mark.parametrize("texts", [[], [""], [line(0, "http://a.com/", outcome="failed")]])
def test_a_crawl_with_no_pages_has_a_report(tmp_path, texts):
    summary = summarise(tmp_path, *texts)
    assert (summary.pages, summary.harvest, summary.pages_per_second) == (0, None, 0)
    assert "Crawl report" in (tmp_path / "report.html").read_text()


def test_the_pause_before_a_resume_is_not_crawling_time(tmp_path):
    runs = [line(day * 86400 + n / 10, "http://a.com/") for day in (0, 3) for n in range(100)]
    assert summarise(tmp_path, "".join(runs)).pages_per_second == pytest.approx(10, rel=0.02)


def test_a_long_crawl_delay_is_crawling_time(tmp_path):
    slow = "".join(line(n * 300, "http://a.com/") for n in range(11))
    assert summarise(tmp_path, slow).seconds == pytest.approx(3000, abs=1)


def test_many_batches_add_up_as_a_plain_count_does(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_BATCH_BYTES", 20_000)
    draw = random.Random(1)
    rows = [
        (n / 4, f"http://site{draw.randrange(1 + n // 20)}.com/{n}", draw.random())
        for n in range(12_000)
    ]
    summary = summarise(tmp_path, *("".join(line(*row) for row in rows[n::2]) for n in (0, 1)))

    relevant = Counter(url.split("/")[2] for _, url, score in rows if score >= 0.5)
    assert {s.site: s.relevant for s in summary.sites.ranked() if s.relevant} == relevant
    best = sorted(rows, key=lambda row: -row[2])[:100]
    assert [page.url for page in summary.best_pages] == [url for _, url, _ in best]
    assert all(len(worker.timeline.ticks) <= 4096 for worker in summary.workers)
    assert summary.timeline.rate(PAGES) == pytest.approx([4] * len(summary.timeline.middles))
    assert summary.timeline.harvest(so_far=True)[-1] == pytest.approx(relevant.total() / 12_000)


FIELDS = st.fixed_dictionaries(
    {"time": st.floats(0, 2e9), "url": st.text() | st.text().map("http://{}".format)},
    optional={
        "score": st.none() | st.floats(),
        "depth": st.none() | st.integers(),
        "outcome": st.sampled_from(["success", "failed", "auth_wall"]) | st.text(),
        "reason": st.none() | st.text(),
    },
)


@settings(max_examples=60)
@given(st.lists(FIELDS, min_size=1, max_size=8))
def test_any_line_is_counted_or_left_out(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("log")
    summary = summarise(folder, "".join(json.dumps(fields) + "\n" for fields in lines))
    assert summary.requests + summary.unreadable == len(lines)
    assert sum(site.requests for site in summary.sites.ranked()) == summary.requests
    if summary.requests:
        assert printed(summary).replace("\n", "").isprintable()


HOSTILE = (
    line(0, 'http://a.com/"><img src=x onerror=alert(1)>%3Cscript%3E', 0.99)
    + line(1, "javascript:alert(1)//://x/", 0.98)
    + line(2, "http://=1+2/", outcome="failed", reason="</td><script>alert(1)</script>")
    + line(3, "http://[red]\x1b[2J/", outcome='"><b>', reason="\x1b]0;title\x07[/bold]")
)


def test_crawled_text_stays_text_in_the_terminal_and_the_csv(tmp_path):
    summary = summarise(tmp_path, HOSTILE)
    assert "\x1b" not in printed(summary)
    assert "[/bold]" in printed(summary)

    _, table = write_charts(summary, tmp_path / "charts", 10)
    with table.open() as file:
        assert "'=1+2" in [row["site"] for row in csv.DictReader(file)]


def test_the_page_in_chromium(tmp_path):
    summarise(tmp_path, FIRST, SECOND, HOSTILE + line(9, "http://a.com/" + "long" * 400, 0.95))
    address = (tmp_path / "report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)

        assert (requests, complaints) == ([address], [])
        assert page.locator("script, img, b, a:not([href^=http])").count() == 0
        text = page.inner_text("main")
        assert '"><img src=x onerror=alert(1)><script>' in text
        assert "</td><script>alert(1)</script>" in text
        assert "85.7%" in page.locator(".figure", has_text="Harvest").inner_text()
        assert "b.github.io" in page.locator("section", has_text="Blocked: 1 URL").inner_text()
        assert "cars.com" in page.locator("section", has_text="Login walls: 1 URL").inner_text()
        for title in ("Harvest", "Pages a second"):
            curve = page.get_by_role("img", name=title).locator("polyline").first
            assert curve.bounding_box()["width"] > 300
        for width in (1280, 380):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0.25, "0.25 s"), (42.4, "42 s"), (59.7, "1 min"), (150, "2 min 30 s"), (7260, "2 h 1 min")],
)
def test_durations(seconds, shown):
    assert duration(seconds) == shown
