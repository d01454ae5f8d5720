"""Bans, purges, seeds and look-ups, on a real Redis with no worker."""

import asyncio
from ipaddress import ip_network

import pytest

from dd_crawler.control.fate import fate_of
from dd_crawler.control.seeding import queue_seeds, queue_urls
from dd_crawler.control.status import crawl_status
from dd_crawler.control.steering import impose, lift
from dd_crawler.errors import UserError
from dd_crawler.frontier import codec
from dd_crawler.frontier.choosing import choose_crawl
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.history import current_speed, history_of
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.leases import Leases
from dd_crawler.frontier.listing import QUEUED, absent_urls
from dd_crawler.frontier.steering import set_paused
from dd_crawler.frontier.stored_settings import change_settings
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Candidate, Outcome, Role
from dd_crawler.scope.bans import ban_of_address, ban_of_pattern
from dd_crawler.scope.seed_arguments import seeds_in
from tests.support.topologies import cluster

AT_ONCE = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 10_000}


@pytest.fixture(params=[1, 3], ids=["one partition", "three partitions"])
def on_crawl(request, redis_server):
    return crawl_runner(redis_server.url, request.param)


def crawl_runner(url, partitions):
    async def connected(scenario):
        connection = await Connection.open(RedisOptions(redis_url=url))
        try:
            crawl = await Crawl.create(connection, "c0 {*}", partitions)
            crawl.obey(AT_ONCE)
            await scenario(crawl)
        finally:
            await connection.close()

    return lambda scenario: asyncio.run(connected(scenario))


async def add(crawl, candidates):
    return [verdict for _, verdict in await Intake(crawl, CrawlOptions()).add(candidates)]


async def take_all(crawl):
    leases, taken = Leases(crawl, Intake(crawl, CrawlOptions(), "w"), "w"), []
    for _ in range(30):
        taken += (await leases.claim(200)).leases
    return leases, taken


@pytest.mark.parametrize(
    ("typed", "name", "hits", "misses"),
    [
        ("Example.com", "example.com", None, None),
        (" https://www.example.com/ ", "example.com", None, None),
        ("*.example.com", "example.com", None, None),
        ("me.github.io", "me.github.io", None, None),
        ("127.0.0.9:8000", "127.0.0.9", None, None),
        ("bücher.de", "xn--bcher-kva.de", None, None),
        (
            "blog.example.com",
            "blog.example.com",
            ["https://blog.example.com/", "http://a.blog.example.com:81/x"],
            ["http://myblog.example.com/", "http://example.com/blog.example.com/"],
        ),
        (
            "example.com/a+b/*",
            "example.com/a+b/",
            ["https://www.example.com/a+b/", "http://example.com/a+b/c"],
            ["http://example.com/aab/", "http://shop.example.com/a+b/", "http://example.com/a+b"],
        ),
    ],
)
def test_a_ban_covers_what_was_typed_and_no_more(typed, name, hits, misses):
    ban = ban_of_address(typed)
    assert ban.name == name
    assert (ban.pattern is None) == (hits is None)
    for url in hits or ():
        assert ban.pattern.search(url)
    for url in misses or ():
        assert not ban.pattern.search(url)


def test_a_ban_that_cannot_be_meant_is_refused():
    for typed in ("", "/forum/", "example.com/*/print", "calendar"):
        with pytest.raises(UserError, match="Cannot ban"):
            ban_of_address(typed)
    for typed in ("", "*.pdf", ".", "a|", "^http", "(" * 3000):
        with pytest.raises(UserError):
            ban_of_pattern(typed)


def test_a_missing_seed_file_is_not_taken_for_a_host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").write_text("b.org\n")
    (tmp_path / "c.org").mkdir()
    typed = ["a.org/urls.txt", "mine", "c.org", "localhost:81"]
    expected = ["http://a.org/urls.txt", "http://b.org/", "http://c.org/", "http://localhost:81/"]
    assert list(seeds_in(typed)) == expected
    for missing in ("seeds.txt", "lists/mine", "./x", "URLS.CSV", "seeds.txt.gz"):
        with pytest.raises(UserError, match="Cannot read the seed file"):
            seeds_in(["a.org", missing])


def test_a_pattern_purges_every_kind_of_queue_and_keeps_the_order_of_the_rest(on_crawl):
    def path(n):
        return f"/print/{n}" if n % 3 == 0 else f"/page/{n}"

    long_lane = [Candidate(f"http://long.com{path(n)}", 1, -20_000) for n in range(650)]
    ranked = [
        Candidate(f"http://ranked.com{path(n)}", 1, n, evidence=bytes(16)) for n in range(500)
    ]
    short = [Candidate(f"http://[::{n + 1:x}]{path(n)}", 1, 7) for n in range(450)]

    async def scenario(crawl):
        await add(crawl, long_lane + ranked + short)
        kept = {c.url for c in long_lane + ranked + short if "/page/" in c.url}
        ban = ban_of_pattern(r"/print/\d")
        assert (await impose(crawl, ban))["purged"] == 1600 - len(kept)
        assert (await impose(crawl, ban))["purged"] == 0

        status = await crawl_status(crawl)
        assert (status["len"], status["n_domains"]) == (len(kept), 302)
        assert status["dropped"] == {"banned": 1600 - len(kept)}
        assert status["bans"] == [r"pattern:/print/\d"]
        taken = [lease.candidate.url for lease in (await take_all(crawl))[1]]
        assert sorted(taken) == sorted(kept)
        assert [u for u in taken if "long" in u] == [c.url for c in long_lane if c.url in kept]

        await change_settings(crawl, lambda _: {"MAX_PAGES": "5"})  # as a new run does
        fate = await fate_of(crawl, "long.com/print/0")
        assert (fate["state"], fate["reason"]) == ("skipped", "banned")
        await lift(crawl, status["bans"][0], False)
        assert "BANNED_URLS" not in await crawl.shared_settings()
        assert await add(crawl, long_lane[:1]) == ["queued"]

    on_crawl(scenario)


def test_a_pattern_purges_a_cluster(tmp_path):
    with cluster(tmp_path) as nodes:
        on_cluster = crawl_runner(nodes[0].url, 0)
        test_a_pattern_purges_every_kind_of_queue_and_keeps_the_order_of_the_rest(on_cluster)


def test_a_pattern_purges_more_sites_than_one_scan_reads(on_crawl):
    urls = [f"http://site{n // 2}.com/{n % 5}/{n}" for n in range(6000)]

    async def scenario(crawl):
        await add(crawl, [Candidate(url, 1, n % 3 // 2) for n, url in enumerate(urls)])
        assert (await impose(crawl, ban_of_pattern("/[01]/")))["purged"] == 2400
        left = [absent.url async for absent in absent_urls(crawl, QUEUED.__eq__)]
        assert sorted(left) == sorted(url for n, url in enumerate(urls) if n % 5 > 1)
        assert (await crawl_status(crawl))["n_domains"] == 2400

    on_crawl(scenario)


def test_a_banned_site_takes_no_urls_until_the_ban_is_lifted(on_crawl):
    async def scenario(crawl):
        await add(crawl, [Candidate(f"http://{n}.bad.com/") for n in range(450)])
        seeds = ["good.com", "https://www.bad.com/", "good.com"]
        assert await impose(crawl, ban_of_address("bad.com")) == {
            "banned": "bad.com",
            "purged": 450,
        }
        added = await queue_seeds(crawl, seeds)
        assert (added["queued"], added["known"], added["refused"]) == (1, 1, {"banned": 1})
        assert [site for site, *_ in (await crawl_status(crawl))["queues"]] == ["good.com"]

        await lift(crawl, "http://www.bad.com", False)
        assert (await queue_seeds(crawl, seeds))["queued"] == 1
        with pytest.raises(UserError, match="no ban"):
            await lift(crawl, "bad.com", False)

    on_crawl(scenario)


def test_seeds_from_a_program_are_all_or_nothing_and_earn_no_trust(on_crawl):
    async def scenario(crawl):
        with pytest.raises(UserError, match="No seed was added"):
            await queue_seeds(crawl, ["a.com", "file:///etc/hosts"])
        await queue_seeds(crawl, ["127.0.0.7"])
        await set_paused(crawl, True)
        assert (await take_all(crawl))[1] == []
        await set_paused(crawl, False)
        [lease] = (await take_all(crawl))[1]
        assert (lease.candidate.url, lease.on_seed_host) == ("http://127.0.0.7/", False)

    on_crawl(scenario)


def test_a_seed_that_a_worker_would_skip_is_refused_and_can_be_added_later(on_crawl):
    async def scenario(crawl):
        await queue_urls(crawl, ["http://127.0.0.8/"], Role.SEED)
        await impose(crawl, ban_of_address("127.0.0.8/forum/"))
        seeds = ["127.0.0.7", "http://a.localhost/", "127.0.0.8/forum/1", "127.0.0.8/news"]
        added = await queue_seeds(crawl, seeds, allowed=())
        assert (added["queued"], added["refused"]) == (1, {"address_refused": 2, "banned": 1})
        await lift(crawl, "127.0.0.8/forum/", False)
        added = await queue_seeds(crawl, seeds, allowed=(ip_network("127.0.0.0/8"),))
        assert (added["queued"], added["known"]) == (3, 1)

    on_crawl(scenario)


def test_the_operator_can_seed_an_address_that_a_worker_refused(on_crawl):
    async def scenario(crawl):
        await queue_seeds(crawl, ["127.0.0.7"])
        leases, [lease] = await take_all(crawl)
        lease.result.end(Outcome.SKIPPED, "address_refused")
        await leases.finish([lease])
        assert (await queue_seeds(crawl, ["127.0.0.7"]))["queued"] == 0
        assert (await queue_urls(crawl, ["http://127.0.0.7/"], Role.SEED))["queued"] == 1

    on_crawl(scenario)


def test_a_ban_is_lifted_by_its_listed_name(on_crawl):
    async def scenario(crawl):
        for typed in ("http://intranet/", "intranet:81/wiki/", "http://[::1]/"):
            name = (await impose(crawl, ban_of_address(typed)))["banned"]
            assert await lift(crawl, name, False) == {"unbanned": name}
        assert (await crawl_status(crawl))["bans"] == []

    on_crawl(scenario)


def test_the_fate_of_each_kind_of_url(on_crawl):
    async def scenario(crawl):
        await queue_seeds(crawl, [f"https://a.com/{outcome}" for outcome in Outcome])
        leases, taken = await take_all(crawl)
        for lease in taken:
            lease.result.end(Outcome(lease.candidate.url.rpartition("/")[2]))
        await leases.finish(taken)
        settings = {"DOMAIN_LIMIT": 1, "DEPTH_LIMIT": 2}
        await change_settings(crawl, lambda _: settings)
        crawl.obey(settings)
        await add(crawl, [Candidate("http://a.com/near", 2), Candidate("http://a.com/far", 3)])

        expected = {f"a.com/{outcome}?utm_source=x": (outcome, 0, None) for outcome in Outcome} | {
            "a.com/near": ("queued", 2, None),
            "a.com/auth_wall?utm_source=x": ("auth_wall", 0, "auth_wall"),
            "a.com/failed?utm_source=x": ("failed", 0, "unknown"),
            "a.com/far": ("too_deep", 3, None),
            "a.com/never": ("unknown", None, None),
            "a.com/song.mp3": ("unknown", None, "ending"),
            "b.com": ("unknown", None, "offsite"),
        }
        for url, standing in expected.items():
            fate = await fate_of(crawl, url)
            assert (fate["state"], fate["depth"], fate["reason"]) == standing

    on_crawl(scenario)


def test_a_crawl_needs_no_name_if_only_one_can_be_meant(on_crawl):
    async def scenario(crawl):
        connection = crawl.connection
        assert (await choose_crawl(connection)).name == crawl.name
        other = await Crawl.create(connection, "other")
        with pytest.raises(UserError, match="several crawls: name one of 'other', 'c0"):
            await choose_crawl(connection)
        await take_all(crawl)
        assert (await choose_crawl(connection)).name == crawl.name
        assert (await choose_crawl(connection, "other")).id == other.id
        for name in (crawl.name, "other"):
            await delete_crawl(connection, name)
        with pytest.raises(UserError, match="There is no crawl"):
            await choose_crawl(connection)

    on_crawl(scenario)


def test_history_stays_small_and_adds_up_over_a_long_crawl(on_crawl, redis_server):
    redis = redis_server.client

    async def scenario(crawl):
        leases = Leases(crawl, Intake(crawl, CrawlOptions(), "w"), "w")
        for beat in range(600):
            for partition in crawl.partitions:
                state, counts = crawl.key(partition, "state"), crawl.key(partition, "counts")
                if beat:  # two seconds pass, and once a night with no worker
                    redis.hincrby(state, "sampled", -2000 if beat != 100 else -(10**8))
                    redis.hincrby(state, "items", 10)
                    redis.hset(counts, mapping={"scored": 10 * beat, "relevant": min(beat, 300)})
            await leases.renew((), ())
        kept = redis.lrange(crawl.key(0, "history"), 0, -1)
        assert len(kept) <= 240
        assert codec.unpack(kept[0])[:2] == [0, 0]

        steps, pages = await history_of(crawl), 5990 * len(crawl.partitions)
        assert len(steps) == 60
        assert 1190 < steps[-1].end < 2400
        counted = sum(step.pages_per_second * (step.end - step.start) for step in steps)
        assert counted == pytest.approx(pages, rel=0.001)
        assert (steps[5].harvest, steps[-1].harvest) == (0.1, 0)
        assert steps[-1].harvest_so_far == pytest.approx(0.05, abs=0.001)
        assert 2 < await current_speed(crawl) / len(crawl.partitions) <= 5

    on_crawl(scenario)
