"""What makes two pages copies, and what a site's log of observations rules out."""

import asyncio
import random

import pytest

from dd_crawler.dedup.content import is_error_page, is_hinted_copy, signature
from dd_crawler.dedup.copies import CopyFinder
from dd_crawler.dedup.rules import Kind, Observation, SiteRules
from dd_crawler.dedup.url_patterns import Url, rewrites_between, without_tokens
from dd_crawler.extract.page import Page

SITE = "http://example.org"
BODY = "<p>" + "The river rises in the hills and runs to the sea past many farms. " * 20 + "</p>"


def parsed(end, path="/a", start=""):
    return Page(SITE + path, f"<title>T</title>{start}<main><h1>T</h1>{BODY}</main>{end}")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Generated in 0.12 s", "Generated in 11.3 s"),
        ("Server time: 2024-01-01 10:00:01", "Server time: 2024-01-01 10:00:09"),
        ("14 queries", "9 queries"),
        ("<script>nonce = 1</script>", "<script>nonce = 2</script>"),
        ('<a href="/s/9f86d081884c/b">b</a>', '<a href="/s/2c26b46b68ff/b">b</a>'),
        ('<a href="/b?id=2&amp;sid=1">b</a>', '<a href="/b?id=2&amp;sid=2">b</a>'),
        ('<a href="/b">b</a>', '<a href="/b?back=%2Fa">b</a>'),
        ('<a href="http://example.org/b">b</a>', '<a href="https://www.example.org/b">b</a>'),
    ],
)
def test_near_copies_share_a_signature(one, other):
    assert signature("example.org", parsed(one)) == signature("example.org", parsed(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("12 EUR", "13 EUR"),
        ("Response time 4 ms", "Response time 5 ms"),
        ("Built in 1921", "Built in 1954"),
        ("Open on 2024-01-01 10:00", "Open on 2024-01-02 10:00"),
        ("red", "blue"),
        ('<img src="/1.jpg">', '<img src="/2.jpg">'),
        ('<a href="/file/1">get</a>', '<a href="/file/2">get</a>'),
        ('<a href="?page=2">next</a>', '<a href="?page=3">next</a>'),
        ('<a href="/get?file=a">get</a>', '<a href="/get?file=b">get</a>'),
    ],
)
def test_different_pages_do_not(one, other):
    assert signature("example.org", parsed(one)) != signature("example.org", parsed(other))


def test_with_a_canonical_link_the_menus_may_differ_but_not_a_price():
    hint = '<link rel="canonical" href="/a">'
    original = parsed('<nav><a href="/x">Fish</a></nav><aside>5 EUR</aside>')
    menu = '<nav><a href="/y">Birds</a></nav>'
    assert is_hinted_copy(parsed(f"{menu}<aside>5 EUR</aside>", "/a?x", hint), original)
    assert not is_hinted_copy(parsed(f"{menu}<aside>5 EUR</aside>", "/a?x"), original)
    assert not is_hinted_copy(parsed(f"{menu}<aside>6 EUR</aside>", "/a?x", hint), original)


def test_an_article_about_404s_is_no_error_page():
    heading = "<h1>Page not found</h1>"
    assert is_error_page(Page(SITE + "/", heading), may_read_text=False)
    assert not is_error_page(Page(SITE + "/", heading + BODY), may_read_text=False)


@pytest.mark.parametrize("name", ["article1234", "2024", "1234567", "my-first-post-2", "v2"])
def test_a_name_is_no_session_id(name):
    assert without_tokens(name) == name


def rules_from(kind, pairs):
    rules = SiteRules()
    for path, source in pairs:
        rules.learn(Observation(kind, SITE + path, SITE + source))
    return rules


def skipped(rules, pattern):
    return sum(rules.is_junk(Url.parse(SITE + pattern.format(n))) for n in range(100, 300))


def test_a_junk_rule_holds_only_for_the_values_that_were_seen():
    rules = rules_from(Kind.JUNK, ((f"/w?id={n}&do=history", f"/{n}") for n in range(8)))
    assert 170 < skipped(rules, "/w?id={}&do=history") < 200
    assert not any(skipped(rules, other) for other in ("/w?id={}&do=show", "/w?id={}", "/{}"))


def test_a_few_junk_links_on_one_page_make_no_rule():
    assert not skipped(rules_from(Kind.JUNK, ((f"/p/{n}", "/") for n in range(12))), "/p/{}")


def test_one_useful_page_overturns_a_junk_rule_for_good():
    rules = rules_from(Kind.JUNK, ((f"/p/{n}", f"/{n}") for n in range(8)))
    rules.learn(Observation(Kind.USEFUL, f"{SITE}/p/9"))
    for n in range(10, 50):
        rules.learn(Observation(Kind.JUNK, f"{SITE}/p/{n}", str(n)))
    assert rules.overturned and not skipped(rules, "/p/{}")


@pytest.mark.parametrize(
    ("copy", "original", "others"),
    [
        ("/a/{}?view=print", "/a/{}", ["/a/9?view=comments", "/b/9?view=print"]),
        ("/print/{}", "/{}", ["/amp/9"]),
        ("/{}/amp", "/{}", []),
        ("/{}/", "/{}", []),
        ("/a?id={0}&from=r{0}&ref=x", "/a?id={0}&from=r{0}", ["/a?id=9"]),
    ],
)
def test_a_copy_rule_holds_only_where_it_was_seen(copy, original, others):
    rules = rules_from(Kind.COPY, ((copy.format(n), original.format(n)) for n in range(6)))
    assert str(rules.rewritten(Url.parse(SITE + copy.format(9)))[0]) == str(
        Url.parse(SITE + original.format(9))
    )
    for other in map(Url.parse, (SITE + path for path in others)):
        assert rules.rewritten(other)[0] == other


@pytest.mark.parametrize(
    ("copy", "original"),
    [("/{}?page=2", "/{}"), ("/v2/{}", "/v1/{}"), ("/item.php?id={}", "/item.php?id=0")],
)
def test_page_numbers_versions_and_ids_are_never_dropped(copy, original):
    rules = rules_from(Kind.COPY, ((copy.format(n), original.format(n)) for n in range(1, 50)))
    url = Url.parse(SITE + copy.format(99))
    assert rules.rewritten(url)[0] == url


def test_a_check_that_came_before_its_original_suspends_the_rule_only_until_then():
    rules = rules_from(Kind.COPY, ((f"/{n}?x=1", f"/{n}") for n in range(6)))
    url = Url.parse(f"{SITE}/99?x=1")
    rules.learn(Observation(Kind.DISTINCT, f"{SITE}/7?x=1"))
    assert rules.rewritten(url)[0] == url
    rules.learn(Observation(Kind.COPY, f"{SITE}/7", f"{SITE}/7?x=1"))
    assert rules.rewritten(url)[0] == Url.parse(f"{SITE}/99")


def test_a_page_that_is_signed_while_it_waits_for_redis_is_no_copy():
    class Store:
        async def ask_soon(self, query):
            finder.sight("example.org", parsed("2 EUR", "/b"), b"2", is_suspect=False)
            taken = query.entries[0][0] == first.title_key
            return [b"another!" if taken else b""]

    finder = CopyFinder(Store())
    first = finder.sight("example.org", parsed("1 EUR"), b"1", is_suspect=False)
    asyncio.run(finder.look_up(first, SiteRules(), ()))
    assert first.signature and not first.is_copy


def test_any_log_can_be_replayed():
    rng, rules = random.Random(1), SiteRules()
    segments = ["", "a", "print", "9f86d081884c", "2c26b46b68ff", "%2F", "#/x"]

    def url():
        query = "&".join(rng.sample(["a=1", "a=2", "b", "=", "c=%20"], rng.randrange(3)))
        path = "/".join(rng.choices(segments, k=rng.randrange(4)))
        return f"{rng.choice([SITE, SITE + ':81'])}/{path}?{query}"

    for _ in range(3000):
        one, other = url(), url()
        rules.learn(Observation(rng.choice(list(Kind)), one, other))
        assert Url.parse(str(Url.parse(one))).origin == Url.parse(one).origin
        assert len(rules.rewritten(Url.parse(one), in_force=False)[0].parts) <= len(
            Url.parse(one).parts
        )
        assert len(rewrites_between(Url.parse(one), Url.parse(other))) <= 3
    assert rules.read == 3000
