"""What a robots.txt allows, and what becomes of one that cannot be had."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.politeness import robots_rules
from dd_crawler.politeness.robots_rules import RobotsRules
from tests.support.web import Reply, page


def allows(text, path, agent="dd-crawler"):
    body = text.replace("|", "\n").encode() if isinstance(text, str) else text
    return RobotsRules(body, agent).allows(f"http://a.test{path}")


@pytest.mark.parametrize(
    "text",
    [
        "User-agent: dd-crawler|Crawl-delay: 1|User-agent: other|Disallow: /no",
        "User-agent: dd-crawler||Sitemap: /map|Host: a|# note|User-agent: other|Disallow: /no",
        "User-agent: dd-crawler/0.1|Disallow: /no|User-agent: *|Disallow: /yes",
        "User-agent: DD-Crawler (+https://a.test)|Disallow: /no",
        "User-agent: dd|Allow: /|User-agent: crawler|Allow: /|User-agent: *|Disallow: /no",
        "User-agent: dd-crawler-news|Disallow: /yes|User-agent: *|Disallow: /no",
        "User-agent: *bot|Disallow: /yes|User-agent:|Disallow: /yes|User-agent: *|Disallow: /no",
        "User-agent: dd-crawler|Disallow: /|User-agent: b|Allow:|User-agent: dd-crawler|Allow: /y",
        "User-agent: *|Disallow: /no|User-agent: other|Disallow: /yes|User-agent: *|Allow: /",
        "Disallow: /yes|User-agent: *|Disallow: /no",
        "User-agent: *|Disallow:|Disallow: /no # a comment|User-agent: other|Disallow: /",
        "user-agent *|disallow /no",
        " \tUSERAGENT : *\rDissallow\t:/no\r\nDisallowed-for-others: /yes",
        "User-agent: *|# a separator is no line break: \u2028Disallow: /yes|Disallow: /no",
    ],
)
def test_the_groups_for_our_agent_are_found(text):
    assert allows(text, "/yes") and not allows(text, "/no")


def test_a_group_of_our_own_replaces_the_general_one_even_if_it_is_empty():
    assert allows("User-agent: *|Disallow: /|User-agent: dd-crawler", "/a")
    assert not allows("User-agent: b2b|Disallow: /", "/a", agent="B2B/1.0")
    assert allows("User-agent: b3b|Disallow: /", "/a", agent="B2B/1.0")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_any_unicode_encoding_is_read(encoding, mark):
    body = f"{mark}User-agent: *\r\nDisallow: /né".encode(encoding)
    assert allows(body, "/n") and not allows(body, "/n%C3%A9")


def test_bytes_that_are_not_unicode_match_their_escapes():
    assert not allows(b"\xef\xbbUser-agent: *\nDisallow: /n\xe9\nSitemap: /\xff", "/n%e9")


@pytest.mark.parametrize(
    ("rules", "path", "expected"),
    [
        ("Disallow: /a|Allow: /a", "/a", True),
        ("Allow: /a|Disallow: /ab", "/abc", False),
        ("Allow: /shop|Disallow: /*.pdf", "/shop.pdf", False),
        ("Disallow: /|Allow: /$", "/", True),
        ("Disallow: /|Allow: /$", "/?a", False),
        ("Disallow: /|Allow: /a/index.html", "/a/", False),
        ("Disallow: /", "/robots.txt", True),
        ("Disallow: /A", "/a", True),
        ("Disallow: /a?", "/a?", False),
        ("Disallow: /a$b", "/a$b", False),
        ("Disallow: /a%24", "/a$", False),
        ("Disallow: /a%2A", "/a*", False),
        ("Disallow: /a%2A", "/ab", True),
        ("Disallow: /%7eb%61", "/~ba", False),
        ("Disallow: /Talk:", "/Talk%3AA", False),
        ("Disallow: /a b", "/a%20b", False),
        ("Disallow: /a/b", "/a%2Fb", True),
        ("Disallow: /*?", "/why%3F", True),
        ("Disallow: /a?to=http://b", "/a?to=http%3A%2F%2Fb", False),
        ("Disallow: /*to=%2F", "/a?to=%2fb", False),
        ("Disallow: */login", "/a?to=/login", False),
    ],
)
def test_the_longest_matching_rule_decides(rules, path, expected):
    assert allows(f"User-agent: *|{rules}", path) is expected


@given(st.text("ab/*", max_size=7), st.booleans(), st.text("ab/", max_size=7))
def test_wildcards_match_as_a_regular_expression_would(pattern, is_anchored, path):
    pattern = f"/{pattern}{'$' * is_anchored}"
    matches = re.match(pattern.replace("*", ".*"), f"/{path}")
    assert allows(f"User-agent: *|Disallow: {pattern}", f"/{path}") is not bool(matches)


def test_a_crawl_delay_is_for_the_agents_just_above_it():
    def delay(text):
        return RobotsRules(text.replace("|", "\n").encode(), "dd-crawler").crawl_delay

    assert delay("User-agent: dd-crawler|Crawl-delay: 2.5|User-agent: b|Crawl-delay: 99") == 2.5
    assert delay("User-agent: *|User-agent: b|Disallow: /a|Crawl-delay: 3") == 3
    assert {delay(f"User-agent: *|Crawl-delay: {bad}") for bad in ("x", "nan", "inf", "-1")} == {0}


def test_hostile_patterns_take_bounded_work(monkeypatch):
    path = "/" + "a" * 2000
    assert allows(f"User-agent: *|Disallow: /{'*a' * 500}*b$", path)
    tried, matches = [], robots_rules._Rule.matches
    monkeypatch.setattr(
        robots_rules._Rule, "matches", lambda *args: tried.append(1) or matches(*args)
    )
    many = "|".join(f"Disallow: /*{'a' * 250}{n}{'a' * 250}" for n in range(900))
    assert not allows(f"User-agent: *|{many}", path)
    assert len(tried) < 150


def test_urls_that_are_queued_again_get_a_fresh_try_at_robots_txt(cli, web):
    pages = {"/robots.txt": Reply("", 500), "/": page()}
    site = web.site(pages)
    settings = {"SITE_FAILURE_LIMIT": 1, "SITE_COOLDOWN": 600}
    cli.worker([site("/")], **settings).wait(status=None)
    assert cli.outcomes() == {site("/"): ("failed", "robots_unavailable")}
    del pages["/robots.txt"]
    cli.run("retry", "dd_crawler")
    cli.crawl()
    assert cli.urls() == [site("/")]
