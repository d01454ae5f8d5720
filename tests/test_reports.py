import csv
import gzip
import io
import json
import os
import random
import re
import threading
from collections import Counter
from itertools import product
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from rich.console import Console

from dd_crawler.errors import UserError
from dd_crawler.reports import logs
from dd_crawler.reports.files import write_charts, write_report
from dd_crawler.reports.report import report_on
from dd_crawler.reports.summary import Summary
from dd_crawler.reports.terminal import print_report
from dd_crawler.reports.timeline import PAGES
from dd_crawler.reports.wording import duration, printable, readable_url
from tests.support import chromium

START = 1_800_000_000
OUTCOMES = ["success", "failed", "not_modified", "redirected"]


def line(second, url, score=None, outcome="success", reason=None, depth=1, **more):
    """As the released version wrote it, unless it has `more`."""
    fields = {"url": url, "score": score, "outcome": outcome, "reason": reason, "depth": depth}
    return json.dumps({"time": START + second, **fields, **more}) + "\n"


def summarise(folder, *texts, threshold=None):
    for n, text in enumerate(texts):
        (folder / f"w{n}.log.jl").write_bytes(text.encode() if isinstance(text, str) else text)
    return write_report(folder, threshold)


def report_of(summary):
    return report_on(summary.logs, summary.logs[0].parent)


def printed(summary):
    console = Console(file=io.StringIO(), width=200)
    print_report(report_of(summary), console, 10, charts=True)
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

    assert (summary.urls, summary.pages, summary.relevant, summary.failed) == (9, 4, 3, 2)
    assert summary.harvest == 0.75
    assert summary.figures.mean_speed == 0.4
    assert summary.best_sites(9) == [
        ("birds.org", 3, 2, 2, 1, 3, 1.4, 0.7, 1.06),
        ("a.github.io", 1, 1, 1, 0, 1, 0.7, 0.7, 0.49),
        ("cars.com", 4, 1, 0, 0, 1, 0.1, 0.1, 0),
        ("b.github.io", 1, 0, 0, 1, 1, 0, 0, 0),
    ]
    assert [page.score for page in summary.best_pages] == [0.9, 0.7, 0.5, 0.1]
    assert set(summary.missing) == {
        "failed/http_404",
        "failed/blocked",
        "auth_wall",
        "robots_denied",
    }
    assert write_report(tmp_path, threshold=0.8).relevant == 1


def test_a_page_fetched_again_for_its_links_counts_once(tmp_path):
    summary = summarise(tmp_path, FIRST + line(11, "https://cars.com/", 0.1, reason="links_only"))
    assert (summary.urls, summary.pages, summary.scored) == (4, 3, 3)
    assert sum(ending.count for ending in summary.outcomes) == 4


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(OUTCOMES), st.booleans()), min_size=1))
def test_a_url_counts_by_its_latest_line_in_any_log(tmp_path_factory, visits):
    texts = ["", ""]
    for second, (page, outcome, log) in enumerate(visits):
        texts[log] += line(second, f"http://a.com/{page}", 0.9, outcome)
    summary = summarise(tmp_path_factory.mktemp("log"), *texts)

    latest = Counter({page: outcome for page, outcome, _ in visits}.values())
    assert summary.pages == latest["success"] + latest["not_modified"]
    assert (summary.failed, summary.figures.left_out) == (latest["failed"], latest["redirected"])
    assert summary.relevant == len({page for page, outcome, _ in visits if outcome == "success"})


def test_requests_to_one_url_with_their_own_fingerprints_count_apart(tmp_path):
    posts = [line(n, "http://a.com/search", fingerprint=f"{n % 3}") for n in range(5)]
    assert summarise(tmp_path, "".join(posts)).pages == 3


def test_a_page_is_judged_by_the_threshold_that_the_crawl_had(tmp_path):
    text = "".join(
        line(n, f"http://a.com/{n}", n / 10, since=START, threshold=0.8) for n in range(10)
    )
    assert summarise(tmp_path, text).relevant == 2
    assert summarise(tmp_path, text, threshold=0.5).relevant == 5


def test_a_log_that_names_no_threshold_gets_that_of_its_run(tmp_path):
    run = {"format": 1, "settings": {"PAGE_RELEVANCY_THRESHOLD": "0.8"}, "topic": {}, "seeds": []}
    (tmp_path / "runs.jl").write_text(json.dumps(run | {"started": "2027", "workers": 1}))
    assert summarise(tmp_path, FIRST).relevant == 1


def test_pages_that_all_score_zero_have_a_harvest(tmp_path):
    summary = summarise(tmp_path, line(1, "http://a.com/", 0, since=START, threshold=0.5))
    assert summary.harvest == 0
    assert "a harvest of 0.0%" in printed(summary)


def test_a_small_harvest_has_an_axis_of_distinct_marks(tmp_path):
    lines = [line(n, f"http://a.com/{n}", float(n % 200 == 199)) for n in range(4000)]
    summarise(tmp_path, "".join(lines))
    marks = re.findall(r">([\d.]+%)</text>", (tmp_path / "report.html").read_text())
    assert len(set(marks)) == len(marks) > 2


@pytest.mark.parametrize(
    ("logs", "seconds"),
    [
        ([[(0, 3)]], 3),  # one slow page
        ([[(0, 1), (0, 2), (54, 55)]], 3),  # a stop
        ([[(0, 1), (0, 2), (0, 72)]], 72),  # a Retry-After
        ([[(0, 4), (20, 21)], [(2, 6)]], 7),  # two workers at once
    ],
)
def test_time_is_when_workers_ran(tmp_path, logs, seconds):
    texts = [
        "".join(line(time, f"http://a.com/{time}", since=START + since) for since, time in log)
        for log in logs
    ]
    assert summarise(tmp_path, *texts).figures.seconds == seconds


def test_a_log_may_be_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[FIRST], daemon=True).start()
    assert Summary([pipe]).pages == 3


def test_a_threshold_of_zero_makes_every_page_relevant_and_nothing_else(tmp_path):
    text = FIRST + line(11, "https://cars.com/dull", 0.0)
    assert summarise(tmp_path, text, threshold=0).harvest == 1


def test_a_log_of_the_old_crawler_has_only_pages_and_its_zeros_are_no_topic(tmp_path):
    old = {"id": "x", "parent": None, "depth": 0, "priority": 0, "score": 0.0, "n_crawled": 1}
    text = "".join(
        json.dumps({"time": n, "url": f"http://a.com/{n}", **old}) + "\n" for n in (1, 2)
    )
    summary = summarise(tmp_path, text)

    assert (summary.pages, summary.harvest, summary.missing) == (2, None, {})
    assert "Harvest" not in printed(summary) + (tmp_path / "report.html").read_text()


def test_torn_and_foreign_lines_are_counted_and_cost_no_others(tmp_path):
    whole = line(1, "http://a.com/é")
    bad = [whole[:30], "[1]", '{"time": "noon", "url": "http://a.com/"}', '{"time": 1e99}', "\0\0"]
    text = f"\ufeff{whole}\n" + "".join(
        f"{junk}\r\n{line(1, f'http://a.com/{n}')}" for n, junk in enumerate(bad)
    )
    summary = summarise(tmp_path, text.encode() + b'{"time": 1, "url": "http://a.com/\xc3')

    assert (summary.pages, summary.unreadable) == (6, 6)
    assert "6 unreadable lines" in (tmp_path / "report.html").read_text()


def test_gzipped_logs_and_logs_of_one_name(tmp_path):
    paths = [tmp_path / folder / "w.log.jl.gz" for folder in "ab"]
    for path, text in zip(paths, (FIRST, FIRST.replace("https", "http")), strict=True):
        path.parent.mkdir()
        path.write_bytes(gzip.compress(text.encode()))
    summary = Summary([*paths, paths[0]], 0.5)
    assert summary.urls == 8
    assert len({worker.name for worker in summary.workers}) == 2

    whole = b"".join(path.read_bytes() for path in paths)
    paths[0].write_bytes(whole + whole[:12])  # torn by a kill
    assert write_report(paths[0].parent).urls == 8

    paths[0].write_text(FIRST)
    with pytest.raises(UserError, match="Cannot read"):
        Summary(paths, 0.5)


@pytest.mark.parametrize("texts", [[], [""], [line(0, "http://a.com/", outcome="failed")]])
def test_a_crawl_with_no_pages_has_a_report(tmp_path, texts):
    summary = summarise(tmp_path, *texts)
    assert (summary.pages, summary.harvest, summary.figures.mean_speed) == (0, None, 0)
    assert "Crawl report" in (tmp_path / "report.html").read_text()


def test_the_stop_before_a_resume_is_guessed_in_an_old_log(tmp_path):
    times = [day * 86400 + n / 10 for day in (0, 3) for n in range(100)]
    text = "".join(line(time, f"http://a.com/{time}") for time in times)
    assert summarise(tmp_path, text).figures.mean_speed == pytest.approx(10, rel=0.02)


def test_a_long_crawl_delay_is_crawling_time(tmp_path):
    slow = "".join(line(n * 300, "http://a.com/") for n in range(11))
    assert summarise(tmp_path, slow).figures.seconds == pytest.approx(3000, abs=1)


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
    assert summary.timeline.rate(PAGES) == pytest.approx([4] * 80, rel=0.01)
    assert summary.timeline.harvest(so_far=True)[-1] == pytest.approx(relevant.total() / 12_000)


FIELDS = st.fixed_dictionaries(
    {"time": st.floats(0, 2e9), "url": st.text() | st.text().map("http://{}".format)},
    optional={
        "score": st.none() | st.floats(),
        "depth": st.none() | st.integers(),
        "outcome": st.sampled_from(["success", "failed", "auth_wall"]) | st.text(),
        "reason": st.none() | st.text(),
        "since": st.floats(0, 2e9),
        "threshold": st.floats(),
        "title": st.text(),
    },
)


@settings(max_examples=60)
@given(st.lists(FIELDS, min_size=1, max_size=8))
def test_any_line_is_counted_or_left_out(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("log")
    lines = [fields | {"fingerprint": f"{n}"} for n, fields in enumerate(lines)]
    summary = summarise(folder, "".join(json.dumps(fields) + "\n" for fields in lines))
    assert summary.urls + summary.unreadable == len(lines)
    assert sum(site.requests for site in summary.sites.ranked()) == summary.urls
    if summary.urls:
        assert "\ufffd" not in printable(printed(summary).replace("\n", "").replace("\ufffd", ""))


HOSTILE = (
    line(0, 'http://a.com/"><img src=x onerror=alert(1)>%3Cscript%3E', 0.99, title="<b>\x1b[2J")
    + line(1, "javascript:alert(1)//://x/", 0.98)
    + line(2, "http://=1+2/", outcome="failed", reason="</td><script>alert(1)</script>")
    + line(3, "http://[red]\x1b[2J/", outcome='"><b>', reason="\x1b]0;title\x07[/bold]")
)


def test_crawled_text_stays_text_in_the_terminal_and_the_csv(tmp_path):
    summary = summarise(tmp_path, HOSTILE)
    assert "\x1b" not in printed(summary)
    assert "[/bold]" in printed(summary)

    _, table = write_charts(report_of(summary), tmp_path / "charts", 10)
    with table.open() as file:
        assert "'=1+2" in [row["site"] for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """The page in Chromium, what it asked for, and what it complained of."""
    folder = tmp_path_factory.mktemp("page")
    long = line(9, "http://a.com/" + "long" * 400, 0.95, title="Owls of the north")
    summarise(folder, FIRST, SECOND, HOSTILE + long)
    with sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        page = browser.new_context(offline=True).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((folder / "report.html").as_uri())
        yield page, requests, complaints


@pytest.fixture
def page(opened):
    opened[0].set_viewport_size({"width": 1280, "height": 800})
    opened[0].emulate_media(media="screen", color_scheme="light")
    return opened[0]


def test_the_page_loads_nothing(opened):
    page, requests, complaints = opened
    assert (requests, complaints) == ([page.url], [])


def test_crawled_text_stays_text_on_the_page(page):
    assert page.locator("script, img, b, a:not([href^=http])").count() == 0
    text = page.inner_text("main")
    assert '"><img src=x onerror=alert(1)><script>' in text
    assert "</td><script>alert(1)</script>" in text


def test_the_page_has_titles_and_plain_words(page):
    assert "85.7%" in page.locator(".figure", has_text="Harvest").inner_text()
    assert page.get_by_role("link", name="Owls of the north").count() == 1
    for words, example in [
        ("1 URL failed: the site blocks crawlers", "b.github.io"),
        ("1 URL failed: not found (HTTP 404)", "birds.org/gone"),
        ("1 URL behind a login", "cars.com/account"),
    ]:
        assert example in page.locator("section", has_text=words).inner_text()
    assert not re.search(r"`|http_404|robots_denied|\b1 URLs", page.inner_text("main"))


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (700, "print")])
def test_nothing_is_cut_off_or_shrunk(page, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    too_wide = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"
    assert page.locator("html, .card, td").evaluate_all(too_wide) == []
    heights = "all => all.map(e => e.getBoundingClientRect().height)"
    assert min(page.locator(".chart text").evaluate_all(heights)) >= 11
    for title in ("Harvest", "Pages a second"):
        curve = page.get_by_role("img", name=title).locator("polyline").first
        assert curve.bounding_box()["width"] > 120


def test_bars_are_printed(page):
    page.emulate_media(media="print")
    bar = page.locator(".bar").first
    assert bar.evaluate("e => getComputedStyle(e).printColorAdjust") == "exact"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_coloured_text_has_enough_contrast_even_on_a_badge(page, scheme):
    def colour(name):
        text = page.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")
        return [byte / 255 for byte in bytes.fromhex(text[1:] * (2 if len(text) == 4 else 1))]

    def light(rgb):
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in rgb]
        return 0.05 + sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    page.emulate_media(color_scheme=scheme)
    for name, ground in product(["muted", "c1", "good", "warn", "bad"], ["card", "page"]):
        badge = [0.1 * a + 0.9 * b for a, b in zip(colour(name), colour(ground), strict=True)]
        darker, lighter = sorted([light(colour(name)), light(badge)])
        assert lighter / darker >= 4.5, (name, ground)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://a.ir/" + quote("می\u200cشود"), "a.ir/می\u200cشود"),
        ("https://a.jp/" + quote("東京\u3000都"), "a.jp/東京\u3000都"),
        ("https://a.jp/" + quote("東京", encoding="shift_jis"), "a.jp/%93%8C%8B%9E"),
        ("http://xn--bcher-kva.xn--p1ai:81/a%2Fb%20c", "bücher.рф:81/a%2Fb c"),
        ("http://xn--pple-43d.com/", "xn--pple-43d.com/"),  # its first letter is Cyrillic
        ("http://a.com/%E2%80%AEgpj%1B", "a.com/%E2%80%AEgpj%1B"),
    ],
)
def test_urls_are_shown_as_people_read_them(url, shown):
    assert readable_url(url) == shown


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0.25, "0.25 s"), (42.4, "42 s"), (59.7, "1 min"), (150, "2 min 30 s"), (7260, "2 h 1 min")],
)
def test_durations(seconds, shown):
    assert duration(seconds) == shown
