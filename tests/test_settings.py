"""The effect of each setting that no feature's own tests cover. Many share one crawl."""

import asyncio
import re
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from dd_crawler.frontier.connection import Connection
from dd_crawler.media.options import MediaOptions
from dd_crawler.media.stores import open_store
from dd_crawler.options.persistence import declarations
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.url_store.client import Client
from dd_crawler.url_store.options import UrlStoreOptions
from tests.support.cli import Cli
from tests.support.members import KEY, Members, write_credentials
from tests.support.servers import RedisServer
from tests.support.web import Reply, Web, page

XML = {"Content-Type": "application/xml"}
SPIDER = """
from dd_crawler.frontier.leases import Leases
from dd_crawler.spiders.breadth_first import BreadthFirstSpider

class Scoring(BreadthFirstSpider):
    name = "scoring"

    async def rank(self, lease, page, urls):
        lease.result.score = 0.9 if page.url.endswith("/best") else 0.6
        return await super().rank(lease, page, urls)

async def claim(self, want, *, claim=Leases.claim, **options):
    claimed = await claim(self, want, **options)
    print(len(claimed.leases))
    return claimed

Leases.claim = claim
"""


def test_every_setting_is_named_by_a_test():
    tests = "".join(path.read_text() for path in Path(__file__).parent.rglob("*.py"))
    assert sorted(declarations().keys() - set(re.findall(r"\w+", tests))) == []


def file(kind):
    return lambda hit: Reply(hit.path, headers={"Content-Type": kind})


def listing(web, sitemaps):
    """A site whose robots.txt names sitemaps, which list the given paths."""

    def serve(hit):
        if hit.path == "/robots.txt":
            return "".join(f"Sitemap: {site(path)}\n" for path in sitemaps)
        if hit.path in sitemaps:
            urls = "".join(f"<url><loc>{site(path)}</loc></url>" for path in sitemaps[hit.path])
            return Reply(f"<urlset>{urls}</urlset>", headers=XML)
        return page(text=hit.path)

    site = web.site(serve)
    return site


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    with (
        Web() as web,
        RedisServer(folder / "redis") as redis,
        socket.socket(type=socket.SOCK_DGRAM) as statsd,
    ):
        statsd.bind(("127.0.0.1", 0))
        outside = web.site({"/far.csv": file("text/csv")})
        links = "/best /mine /theirs /a.skip /a.exe /teapot /busy /q?a=1&a=1&a=1 /q?a=1&b=1"
        front = page(*links.split(), "/" + "x" * 100, "/a.csv", "/a.odt", outside("/far.csv"))
        special = {
            "/robots.txt": "User-agent: otherbot\nDisallow: /mine\n\n"
            "User-agent: dd-crawler\nDisallow: /theirs",
            "/": Reply(f"{front}<img src=/a.png>", headers={"Set-Cookie": "a=1"}),
            "/teapot": Reply("", 418),
            "/busy": Reply("", 500),
            "/a.csv": file("text/csv"),
            "/a.odt": file("application/vnd.oasis.opendocument.text"),
        }
        site = web.site(lambda hit: special.get(hit.path, page(text=hit.path)))
        long_sitemap = listing(web, {"/1.xml": [f"/p{n}" for n in range(9)]})
        many_sitemaps = listing(web, {f"/{n}.xml": [f"/p{n}"] for n in range(4)})
        pushed = web.site({"/": page(text="pushed")})
        redis.client.rpush("more:scoring", pushed("/"))
        (folder / "scoring.py").write_text(SPIDER)
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.01)
        members = Members(web, 1)
        write_credentials(cli, members("/login"))
        try:
            worker = cli.crawl(
                [site("/"), long_sitemap("/"), many_sitemaps("/"), members("/m/0")],
                env=KEY,
                LOGIN_CREDENTIALS="logins.json",
                PROFILE="profiles/slow",
                spider="scoring",
                SPIDER_MODULES="scoring",
                DOMAIN_LIMIT=1,
                ALLOWED_NETWORKS=outside.host,
                QUEUE_BATCH_SIZE=2,
                DD_PRIORITY_MULTIPLIER=7,
                PAGE_RELEVANCY_THRESHOLD=0.8,
                REDIS_START_URLS_KEY="more:%(name)s",
                ROBOTSTXT_USER_AGENT="otherbot",
                RETRY_HTTP_CODES=418,
                RETRY_TIMES=1,
                OMIT_ENDINGS=".skip",
                URLLENGTH_LIMIT=100,
                MAX_DUPLICATE_QUERY_SEGMENTS=1,
                COOKIES_ENABLED=0,
                CDR_CRAWLER="ours",
                SITEMAPS_ENABLED=1,
                SITEMAP_MAX_URLS=5,
                SITEMAP_MAX_FILES=2,
                FILES_STORE="files",
                FILES_IMAGES=0,
                FILES_ENDINGS=".csv",
                FILES_ANY_SITE=1,
                STATSD_HOST="127.0.0.1",
                STATSD_PORT=statsd.getsockname()[1],
                STATSD_INTERVAL=0.01,
            )
            items = {item["url"]: item for item in cli.items()}
            yield SimpleNamespace(**locals())
        finally:
            cli.close()


def test_queue_batch_size(crawl):
    assert max(map(int, crawl.worker.stdout.split())) == 2


def test_priority_multiplier(crawl):
    assert crawl.items[crawl.site("/")]["metadata"]["priority"] == 70
    assert crawl.items[crawl.site("/best")]["metadata"]["priority"] == -14


def test_relevancy_threshold(crawl):
    assert crawl.cli.stats("scoring")["relevant"] == 1


def test_start_urls_key(crawl):
    assert crawl.pushed("/") in crawl.items


def test_robots_user_agent(crawl):
    assert {"/mine", "/theirs"} & set(crawl.site.paths) == {"/theirs"}


def test_retry_http_codes(crawl):
    assert (crawl.site.paths.count("/teapot"), crawl.site.paths.count("/busy")) == (2, 1)


def test_omit_endings_replaces_the_list(crawl):
    assert {"/a.skip", "/a.exe"} & set(crawl.site.paths) == {"/a.exe"}


def test_url_length_limit(crawl):
    assert "/" + "x" * 100 not in crawl.site.paths
    assert "(too_long)" in crawl.worker.stderr


def test_duplicate_query_segments(crawl):
    assert [path for path in crawl.site.paths if path.startswith("/q")] == ["/q?a=1&b=1"]


def test_cookies_off(crawl):
    assert {hit.headers["Cookie"] for hit in crawl.site.hits} == {None}


def test_login_credentials(crawl):
    assert crawl.items[crawl.members("/m/0")]["metadata"]["login_success"]


def test_profile(crawl):
    assert "To start or stop the profiler" in crawl.worker.stderr
    assert (crawl.folder / "profiles").is_dir()


def test_cdr_crawler(crawl):
    assert {item["crawler"] for item in crawl.items.values()} == {"ours"}


def test_sitemap_max_urls(crawl):
    assert sum(path.startswith("/p") for path in crawl.long_sitemap.paths) == 5


def test_sitemap_max_files(crawl):
    assert [path for path in crawl.many_sitemaps.paths if ".xml" in path] == ["/0.xml", "/1.xml"]


def saved_files(crawl):
    return {path.read_text() for path in (crawl.folder / "files").rglob("*") if path.is_file()}


def test_files_images_off(crawl):
    assert "/a.png" not in crawl.site.paths


def test_files_endings(crawl):
    assert saved_files(crawl) & {"/a.csv", "/a.odt"} == {"/a.csv"}


def test_files_any_site(crawl):
    assert "/far.csv" in saved_files(crawl)


def test_statsd_interval(crawl):
    """At the default of a second, there would be about one batch for each that has passed."""
    crawl.statsd.setblocking(False)
    batches, log = 0, crawl.cli.log()
    with pytest.raises(BlockingIOError):
        while True:
            batches += b"dd.queue.queued" in crawl.statsd.recv(65536)
    assert batches > log[-1]["time"] - log[0]["time"] + 4


def test_retries_off():
    assert backoff(PolitenessOptions.read({}), attempts=0) == 1
    assert backoff(PolitenessOptions.read({"RETRY_ENABLED": 0}), attempts=0) is None


def test_requests_per_second_per_address(cli, web):
    """Two sites on one address, which each could be asked far more often."""
    site = web.site(lambda hit: page("/a", text=hit.path), host="127.0.0.1")
    seeds = [f"http://{host}:{site.port}/" for host in ("127.0.0.1", "localhost")]
    cli.crawl(seeds, DOWNLOAD_DELAY=0.001, REQUESTS_PER_SECOND_PER_ADDRESS=4)
    assert len(site.hits) == 6
    assert site.hits[-1].started - site.hits[0].started > 0.75


def test_download_delay_growth(cli, web):
    site = web.site({"/": Reply("", 429)})
    cli.crawl([site("/")], DOWNLOAD_DELAY_GROWTH=20, RETRY_TIMES=2, SITE_COOLDOWN=0)
    *_, before, last = site.page_hits
    assert last.started - before.started > 0.7


def connected(settings):
    """What the server knows of a connection that is made with these settings."""

    async def ask():
        connection = await Connection.open(RedisOptions.read(settings))
        try:
            return await connection.client.client_info()
        finally:
            await connection.close()

    return asyncio.run(ask())


def test_redis_host_port_and_db(tmp_path):
    with RedisServer(tmp_path, "--bind", "127.0.0.1", "127.0.0.2") as server:
        client = connected({"REDIS_HOST": "127.0.0.2", "REDIS_PORT": server.port, "REDIS_DB": 3})
    assert (client["laddr"], client["db"]) == (f"127.0.0.2:{server.port}", 3)


def test_a_sentinels_service_and_password(tmp_path, redis_server):
    config = tmp_path / "sentinel.conf"
    config.write_text(f"sentinel monitor crawls 127.0.0.1 {redis_server.port} 1\nrequirepass pw\n")
    with RedisServer(tmp_path, config=[config, "--sentinel"], password="pw") as sentinel:
        client = connected(
            {
                "REDIS_SENTINELS": f"127.0.0.1:{sentinel.port}",
                "REDIS_SENTINEL_SERVICE": "crawls",
                "REDIS_SENTINEL_PARAMS": '{"password": "pw"}',
            }
        )
    assert client["laddr"] == f"127.0.0.1:{redis_server.port}"


def test_the_private_servers_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def limit():
        connection = await Connection.open(RedisOptions.read({"REDIS_MAXMEMORY_MB": 40}))
        try:
            return (await connection.client.info())["maxmemory"]
        finally:
            await connection.close()

    assert asyncio.run(limit()) == 40 * 2**20


@pytest.mark.parametrize(("tls", "first_bytes"), [(0, b"PR"), (1, b"\x16\x03")])
def test_grpc_tls(tls, first_bytes):
    """A TLS handshake, in place of the preface of HTTP/2."""

    async def received():
        connections = asyncio.Queue()
        server = await asyncio.start_server(lambda *ends: connections.put_nowait(ends), "127.0.0.1")
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = Client(UrlStoreOptions.read({"GRPC_ADDR": address, "GRPC_TLS": tls}))
        client.depth_of("http://a.test/", "")
        reader, writer = await connections.get()
        sent = await reader.readexactly(2)
        await client.close()
        writer.close()
        server.close()
        return sent

    assert asyncio.run(received()) == first_bytes


def test_aws_session_token(web, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "*")
    s3 = web.site(lambda hit: "")
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": "token"}
    open_store(MediaOptions.read({"FILES_STORE": "s3://bucket", "AWS_ENDPOINT_URL": s3.url} | keys))
    assert s3.hits[0].headers["X-Amz-Security-Token"] == "token"
