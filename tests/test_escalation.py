"""Escalation with no process: detection, the choice of strategy, and each site's history."""

import asyncio
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.browser.capabilities import BACKENDS, report, require
from dd_crawler.browser.detection import detect_obstacle, gained
from dd_crawler.browser.history import RECHECK_EVERY, RenderHistory
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.browser.strategies import Advice, Available, Strategy, Verdict, next_strategy
from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.frontier.kv_store import MemoryKeyValueStore
from tests.support.apps import VUE_SHELL, WORDS, challenge
from tests.support.web import page

ENDS = (Strategy.DONE, Strategy.KEEP, Strategy.SITEMAPS, Strategy.GIVE_UP)
ALL = {"light": True, "browser": True, "solver": True, "spare_proxy": True, "sitemaps": True}
SCRIPT = "<script src=/x.js></script>"


def escalate(verdicts, advice=None, **available):
    """The strategies taken, where each try comes to the next of the verdicts."""
    tried, verdicts = [], iter(verdicts)
    while (strategy := next_strategy(tried, Available(**available), advice or Advice())) not in (
        *ENDS,
        "next_proxy",
    ):
        tried.append((strategy, Verdict(next(verdicts))))
    return " ".join([*(strategy for strategy, _ in tried), strategy])


@pytest.mark.parametrize(
    ("verdicts", "available", "strategies"),
    [
        ("page", ALL, "http done"),
        ("final", ALL, "http done"),
        ("shell page", ALL, "http light done"),
        ("shell shell shell", ALL, "http light browser done"),
        ("shell broken broken", ALL, "http light browser keep"),
        ("shell", {}, "http keep"),
        ("challenge final", ALL, "http browser done"),
        ("challenge " * 4, ALL, "http browser fresh solve next_proxy"),
        ("blocked blocked", ALL | {"spare_proxy": False}, "http fresh sitemaps"),
        ("challenge", {}, "http give_up"),
        ("broken", {"http": False, "browser": True}, "browser give_up"),
    ],
)
def test_each_verdict_leads_to_its_strategy(verdicts, available, strategies):
    assert escalate(verdicts.split(), **available) == strategies


def test_a_sites_history_skips_strategies():
    assert escalate(["page"], Advice(needs_rendering=True), browser=True) == "browser done"
    assert (
        escalate(["broken", "page"], Advice(needs_rendering=True), browser=True)
        == "browser http done"
    )
    assert escalate(["shell"], Advice(gains_nothing=True), **ALL) == "http keep"
    assert escalate(["challenge"], Advice(is_blocking=True), **ALL) == "http sitemaps"


@given(
    st.lists(st.sampled_from(Verdict), min_size=6, max_size=6),
    st.builds(Advice, st.booleans(), st.booleans(), st.booleans()),
    st.fixed_dictionaries(dict.fromkeys(ALL, st.booleans())),
)
def test_every_escalation_ends_and_tries_only_available_strategies_once(
    verdicts, advice, available
):
    strategies = escalate(verdicts, advice, **available).split()
    assert len(set(strategies)) == len(strategies)
    needs = {"fresh": "browser", "solve": "solver", "next_proxy": "spare_proxy"}
    assert all(available.get(needs.get(strategy, strategy), True) for strategy in strategies)


def test_workers_share_what_rendering_gained_and_check_it_now_and_then():
    async def learn():
        kv = MemoryKeyValueStore()
        for _ in range(3):
            await RenderHistory(kv).rendered("app", gained=True)
            await RenderHistory(kv).rendered("idle", gained=False)
        await (mixed := RenderHistory(kv)).served_plainly("mixed")
        for _ in range(3):
            await mixed.rendered("mixed", gained=True)
        return [await RenderHistory(kv).of(site) for site in ("app", "idle", "mixed")]

    histories = asyncio.run(learn())
    assert [history.advice() for history in histories] == [
        Advice(needs_rendering=True), Advice(gains_nothing=True), Advice(),
    ]  # fmt: skip
    assert sum(histories[0].is_due_for_recheck() for _ in range(3 * RECHECK_EVERY)) == 3


@pytest.mark.parametrize(
    ("html", "status", "obstacle"),
    [
        (VUE_SHELL, 200, "shell"),
        (f"<body><noscript>{WORDS}</noscript>{SCRIPT}", 200, "shell"),
        (page(*"abcdef") + "<div id=app></div>" + SCRIPT, 200, "shell"),
        (page(*"abcdef") + f"<main><style>{WORDS}</style>Loading</main>" + SCRIPT, 200, "shell"),
        (f"<app-root></app-root><div class=cookies>{WORDS}</div>" + SCRIPT, 200, "shell"),
        (page(*"abcdef") + "<main><h1>Thanks</h1></main>" + SCRIPT, 200, None),
        (page(*"abcdef", text=WORDS * 20) + "<div id=app></div>" + SCRIPT, 200, None),
        (page(text="Hi"), 200, None),
        (page(text=WORDS) + SCRIPT, 200, None),
        (page(*"abcde") + SCRIPT, 200, None),
        (page(text=f"Are you a robot? {WORDS * 2}") + SCRIPT, 200, None),
        (challenge("").body, 503, "challenge"),
        (challenge("").body, 200, "challenge"),
        ("<script>document.cookie = 'a=1'; location.reload()</script>", 403, "challenge"),
        ("<h1>Access Denied</h1>You have no permission. Reference #18.2", 403, "block"),
        ("<h1>Access denied</h1>" + SCRIPT, 403, None),
        ("<h1>Down for maintenance</h1><script src=/cookie-bar.js></script>", 503, None),
    ],
)
def test_detection(html, status, obstacle):
    assert detect_obstacle(Page("http://a.test/", html), status, 200, 5) == obstacle


def test_a_render_gains_by_new_links_or_new_words():
    before = Page("http://a.test/", page("/a", text="Loading"))
    for html, has_gained in (
        (page("/a", "/b"), True),
        (page(text="Otters"), True),
        (page(), False),
    ):
        assert gained(before, Page(before.url, html)) == has_gained


def test_no_page_of_the_postgresql_manual_is_escalated():
    pages = sorted(Path("/usr/share/doc").glob("postgresql-doc-*/html/*.html"))
    assert len(pages) > 1000
    assert not [
        p
        for p in pages
        if detect_obstacle(Page(f"http://a.test/{p.name}", p.read_text()), 200, 200, 5)
    ]


def test_the_manual_shows_the_table_of_back_ends_as_it_is():
    manual = (Path(__file__).parents[1] / "docs/browser.md").read_text()
    for can in BACKENDS.values():
        flags = can.javascript, can.interaction, can.conditional_get, can.cookies
        cells = " | ".join("yes" if flag else "no" for flag in flags)
        assert f"| `{can.name}` | {cells} | {can.concurrency} |" in manual


def test_a_missing_back_end_is_reported_with_its_fix():
    options = RenderOptions(chromium_bin="/absent", obscura_bin="/absent")
    rows = {row["name"]: row for row in report(options)}
    assert [rows[name]["available"] for name in ("http", "obscura", "playwright")] == [1, 0, 0]
    assert all(bool(row["enable"]) != row["available"] for row in rows.values())
    require("auto", options)
    for mode, words in (("auto", "CHROMIUM_BIN"), ("obscura", "cannot take steps")):
        with pytest.raises(UserError, match=words):
            require(mode, options, interaction=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RENDER", "chrome"),
        ("RENDER_URLS", '{"(": "http"}'),
        ("RENDER_URLS", '{"/a": "yes"}'),
        ("RENDER_TIMEZONE", "Paris"),
        ("SOLVER_HOSTS", "*.a.test"),
        ("PROXY_POOL", "ftp://user:s3cret@a.test:1"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(UserError, match=f"Setting {name} ") as raised:
        for topic in (RenderOptions, BlockOptions):
            topic.read({name: value})
    assert "s3cret" not in str(raised.value)
