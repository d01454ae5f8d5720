"""No pattern from a user freezes a process."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.patterns import Pattern
from dd_crawler.scope.bans import ban_of_pattern, stored_bans
from dd_crawler.scope.links import LinkFilter
from tests.support.web import page

ENDLESS = r"/(a|aa)+(?<!b)\d$"  # no engine that backtracks gets through it on STUCK
STUCK = "/" + "a" * 80 + "-1"
USUAL = (r"^(?!.*/ab)", r"(?<=/)a+\b", r"(?i)/AB\d{1,2}$", r"(a)b*\1", r"[^/]\.b|\?", r"(?P<x>a)-")


@given(st.sampled_from(USUAL), st.text("ab/.-?1", max_size=12))
def test_a_pattern_means_what_it_does_to_python(text, url):
    assert Pattern(text).search(url) is bool(re.search(text, url))


def test_nested_repeats_get_the_right_answer():
    pattern, url = ban_of_pattern(r"/(\w+-?)+\.pdf$").pattern, "http://a.org/" + "a-long-name" * 5
    assert [pattern.search(url + ending) for ending in (".html", ".pdf")] == [False, True]


@pytest.mark.parametrize("setting", ["DENY_URLS", "ALLOW_URLS"])
def test_a_url_that_a_rule_cannot_judge_in_time_is_left_out(setting):
    links = LinkFilter(ScopeOptions.read({setting: ENDLESS}), reaches_onions=False)
    assert {links.refusal(f"http://a.org{STUCK}") for _ in range(1000)} == {"slow_pattern"}


@pytest.mark.parametrize("text", ["x|((a{999}){999}){999}", "(" * 40 + "a" + "+)" * 40, "(" * 1500])
def test_a_pattern_too_large_to_compile_is_refused(text):
    with pytest.raises(UserError, match="mend it"):
        ban_of_pattern(text)
    with pytest.raises(UserError, match="DENY_URLS"):
        ScopeOptions.read({"DENY_URLS": text})
    with pytest.raises(UserError, match="lift it"):
        stored_bans([text])


def test_a_slow_ban_freezes_neither_its_command_nor_the_workers(cli, web):
    stuck = [f"{STUCK}?{n}x" for n in range(300)]
    site = web.site({"/": page(*stuck, "/fine"), "/fine": page()})
    cli.crawl([site("/")], MAX_PAGES=1)
    cli.run("ban", "--pattern", ENDLESS)
    cli.crawl([site("/")], MAX_PAGES=0)
    assert site.paths == ["/", "/fine"]
    assert {cli.outcomes()[site(path)] for path in stuck} == {("skipped", "slow_pattern")}


def test_a_stored_ban_too_large_to_compile_is_named_and_can_be_lifted(cli, web, redis_server):
    site, text = web.site({"/": page("/a"), "/a": page()}), "((a{999}){999}){999}"
    cli.crawl([site("/")], MAX_PAGES=1)
    (state,) = redis_server.client.keys("*0}:state")
    redis_server.client.hset(state.replace(b":state", b":banned_urls"), f"pattern:{text}", text)
    assert "lift it" in cli.worker([site("/")], MAX_PAGES=0).wait(1).stderr.splitlines()[-1]
    cli.run("ban", "--lift", "--pattern", text)
    cli.crawl([site("/")], MAX_PAGES=0)
    assert site.paths == ["/", "/a"]
