"""Every URL that a crawl learns of is stored, or is counted under a reason that can be lifted."""

import random

import pytest

from dd_crawler.frontier import held, rules
from dd_crawler.frontier.audit import audit
from dd_crawler.frontier.overview import overview_of
from dd_crawler.frontier.reasons import REASONS, loosened
from dd_crawler.records import Candidate, Outcome
from dd_crawler.urls import site_of
from tests.support.frontier import Frontier
from tests.support.servers import RedisServer
from tests.support.web import Reply, page, redirect, tree


@pytest.fixture
def frontier(redis_server):
    made = []

    def make(*arguments, server=redis_server, **settings):
        made.append(Frontier(server, *arguments, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


def used_memory(redis):
    return sum(redis.memory_usage(key, samples=0) for key in redis.keys())  # noqa: SIM118


def test_links_that_rules_dropped_are_fetched_when_each_rule_is_loosened(cli, web):
    cli.settings["ALLOWED_NETWORKS"] = "127.0.0.0/8"
    other = web.site({"/": page()})
    site = web.site(
        {
            "/": page("/private/1", "/a.php", other("/"), "/moved", "/closed", "/x/x/x/1", "/many"),
            "/moved": redirect("/private/2"),
            "/closed": Reply(page("/behind"), headers={"X-Robots-Tag": "nofollow"}),
            "/many": page(*["/", "/moved", "/closed"], *(f"/m{n}" for n in range(6))),
        }
        | dict.fromkeys(["/private/1", "/private/2", "/a.php", "/behind", "/x/x/x/1"], page())
        | {f"/m{n}": page() for n in range(6)}
    )
    strict = {"DENY_URLS": "private", "OMIT_ENDINGS_EXTRA": ".php", "DOMAIN_LIMIT": 1}
    strict |= {"MAX_DUPLICATE_PATH_SEGMENTS": 1, "MAX_LINKS_PER_PAGE": 7}
    said = cli.crawl([site("/")], **strict).stderr
    assert "Finished" not in said
    assert "Ended with 3 URLs missing" in said
    for count, reason in [(2, "denied"), (1, "ending"), (1, "offsite"), (1, "nofollow")]:
        assert f"  {count} URL{'s' * (count > 1)} {REASONS[reason].words} ({reason})" in said

    # The very flags that the ending gave.
    advised = [line.partition("run again with ")[2] for line in said.splitlines()]
    flags = " ".join(advised).replace("'", "").split()
    said = cli.crawl([site("/")], *flags).stderr
    assert cli.urls() == sorted([other("/"), *(site(p) for p in site.pages if p != "/moved")])
    assert said.endswith("Finished: nothing is left to crawl.\n")


def test_an_action_that_is_allowed_later_is_fetched(cli, web):
    home = page("/p?action=delete") + '<a href="/like" data-method="post">Like</a>'
    site = web.site({"/": home, "/p?action=delete": page(), "/like": page()})
    assert "  2 URLs taken for an action" in cli.crawl([site("/")]).stderr
    assert "  1 URL taken for an action" in cli.crawl([site("/")], ALLOW_ACTIONS="like").stderr
    assert "Left out" not in cli.crawl([site("/")], ALLOW_ACTIONS="like|delete").stderr
    assert cli.urls() == sorted(map(site, site.pages))


def test_run_says_what_is_missing_until_nothing_is(cli, web):
    pages = tree(21)
    site = web.site(pages)
    mended, pages["/2"] = pages["/2"], None

    def run(*flags):
        return cli.run("run", site("/0"), "--workers", 1, *flags).stdout.splitlines()

    assert run("--depth", 1)[-3:] == [
        "Ended with 13 URLs missing:",
        "  12 URLs beyond the depth limit (too_deep): run again with --unset depth, and no --depth",
        "  1 URL failed (1 http_404): run `dd-crawler retry dd_crawler`, then run again",
    ]
    flags = ("--unset", "depth", "--max-pages-per-site", 6)
    said = run(*flags)
    assert said[-3] == "Ended with 11 URLs missing:"
    assert said[-2].startswith("  10 URLs beyond the limit of pages for a site (site_full)")
    pages["/2"] = mended
    cli.run("retry")
    assert run("--max-pages-per-site", 0)[-1] == "Finished: nothing is left to crawl."
    assert sorted(site.paths) == sorted([*pages, "/2"])


@pytest.mark.parametrize("way", ["setting", "retry"])
def test_what_was_taken_for_a_trap_can_be_fetched(cli, web, way):
    months = [f"/calendar/2020-{month:02}" for month in range(1, 13)]
    site = web.site({path: page(months[min(n + 1, 11)]) for n, path in enumerate(months)})
    # A family is judged as its leases end, which a stop makes sure of.
    cli.crawl([site(months[0])], TRAP_PAGES=7, MAX_PAGES=10)
    said = cli.crawl([site(months[0])], TRAP_PAGES=7, MAX_PAGES=0).stderr
    assert "1 URL taken for a trap" in said
    assert len(cli.urls()) < 12
    if way == "retry":
        assert "Queued 1 URL " in cli.run("retry").stdout
    said = cli.crawl([site(months[0])], TRAP_PAGES=7 if way == "retry" else 0).stderr
    assert (cli.urls(), "Finished" in said) == ([site(path) for path in months], True)


def test_beyond_a_budget_only_the_linking_page_is_kept(frontier, monkeypatch):
    monkeypatch.setattr(rules, "MOST_HELD", 5)
    made = frontier(MAX_PAGES_PER_SITE=1)
    worker, unkept = made.worker(), []
    worker.add("http://a.org/")
    worker.drain()
    links = [Candidate(f"http://a.org/{n}") for n in range(8)]
    made.run(worker.intake.add(links, lambda link, why: unkept.append((link, why))))
    assert unkept == [(link, "site_full") for link in links[5:]]
    assert (made.missing(), worker.totals()["seen"]) == ({"site_full": 5}, 6)


def test_a_page_that_is_kept_for_its_links_costs_little_and_comes_back(frontier, redis_server):
    made, draw = frontier(CONCURRENT_REQUESTS_PER_DOMAIN=100), random.Random(1)
    worker = made.worker()
    urls = [f"http://wiki.org/articles/{draw.getrandbits(24)}-{n}.html" for n in range(4000)]
    made.run(worker.intake.add(Candidate(url, parent=draw.randbytes(16)) for url in urls))
    while leases := worker.claim():
        for lease in leases:
            url = lease.candidate.url
            lease.result.left_out = {"action": [f"{url}?edit"], "ending": [f"{url}.png"]}
        worker.finish(leases)
    made.run(held.compress(made.crawl, made.run(held.held_by(made.crawl))))
    assert used_memory(redis_server.client) / len(urls) < 45  # with the counts' fixed 16 kB
    assert made.missing()["action"] == pytest.approx(4000, rel=0.03)
    assert made.run(held.retry(made.crawl, ["ending"])) == (4000, True)
    assert all(lease.has_item for lease in worker.claim())
    assert not made.missing()


def test_the_poorest_links_are_shed_before_redis_is_full_and_come_back(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        made, draw = Frontier(server, CONCURRENT_REQUESTS_PER_DOMAIN=100), random.Random(1)
        worker, unkept = made.worker(), set()
        limit = server.client.info()["used_memory"] + 3_000_000
        server.client.config_set("maxmemory", limit)
        scores = {f"http://s{n % 20}.org/{n}": draw.randrange(10_000) for n in range(15_000)}
        links = [Candidate(u, 1, p, evidence=draw.randbytes(150)) for u, p in scores.items()]
        for start in range(0, len(links), 300):
            made.run(worker.intake.add(links[start : start + 300], lambda c, _: unkept.add(c.url)))
            made.run(held.compress(made.crawl, made.run(held.held_by(made.crawl))))
            assert server.client.info()["used_memory"] < 0.9 * limit
        shed, fetched = made.missing()["redis_full"], set(worker.drain())
        assert len(fetched) + shed + len(unkept) == len(scores)
        assert {url for url, score in scores.items() if score > 9500} <= fetched
        server.client.config_set("maxmemory", 0)
        assert made.run(held.retry(made.crawl)) == (shed, True)
        assert fetched | set(worker.drain()) | unkept == set(scores)
        made.close()


def test_links_that_another_partition_lost_outlive_their_worker(cli, web, frontier, redis_server):
    cli.settings["ALLOWED_NETWORKS"] = "127.0.0.0/8"
    made, redis = frontier(2), redis_server.client
    sites = {made.crawl.partition_of(site_of(s("/"))): s for s in (web.site({}) for _ in range(20))}
    home, away = sites[0], sites[1]
    home.pages["/"], away.pages["/"] = page(away("/")), page()
    snapshot = {key: redis.dump(key) for key in redis.keys(made.crawl.key(1, "*"))}
    cli.crawl([home("/")], CRAWL_NAME="test", MAX_PAGES=1)
    assert made.run(audit(made.crawl)) == 0

    redis.delete(*redis.keys(made.crawl.key(1, "*")))
    for key, value in snapshot.items():
        redis.restore(key, 0, value)
    cli.crawl([home("/")], CRAWL_NAME="test", MAX_PAGES=0)
    assert cli.urls() == sorted([home("/"), away("/")])


def test_a_recrawled_page_is_listed_once_and_by_its_latest_state(frontier, redis_server):
    made = frontier(RECRAWL_AFTER=1e-6, SCHEDULER_IDLE_BEFORE_CLOSE=60)
    worker = made.worker()
    worker.add("http://a.org/")

    def visit(outcome, reason=None):
        while not (leases := worker.claim()):
            pass
        result = leases[0].result
        result.reason, result.validators, result.left_out = reason, {}, {"denied": ["http://b/"]}
        worker.finish(leases, outcome)

    for _ in range(5):
        visit(Outcome.FAILED, "http_404")
    assert made.missing() == {"failed/http_404": 1, "denied": 1}
    for name in ("shelf:failed", "held:pages denied"):
        assert redis_server.client.llen(made.crawl.key(0, name)) == 1
    visit(Outcome.SUCCESS)
    assert (made.missing(), made.run(held.retry(made.crawl))) == ({"denied": 1}, (0, True))
    assert made.run(overview_of(made.crawl)).queued == 0


@pytest.mark.parametrize(
    ("setting", "strict", "loose", "reason"),
    [
        ("TRAP_PAGES", 100, 200, "trap"),
        ("MAX_PAGES_PER_SITE", 5, 0, "site_full"),
        ("DENY_URLS", ["a", "b"], ["a"], "denied"),
        ("ALLOW_URLS", ["a"], [], "not_allowed"),
        ("ALLOW_URLS", ["a"], ["a", "b"], "not_allowed"),
        ("ALLOW_ACTIONS", [], ["vote"], "action"),
        ("DOMAIN_LIMIT", True, False, "offsite"),
    ],
)
def test_only_loosening_a_rule_has_pages_read_again(setting, strict, loose, reason):
    # Removing any pattern may remove the slow one, and a logout link is a kind of action.
    related = {"slow_pattern"} | ({"logout_link"} if reason == "action" else set())
    assert loosened({setting: strict}, {setting: loose}) - related == {reason}
    assert loosened({setting: loose}, {setting: strict}) <= {"slow_pattern"}
