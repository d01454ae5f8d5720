"""This machine's troubles are waited out or named, and never blamed on sites."""

import asyncio
import errno
import resource
import socket

import pytest

from dd_crawler.fetch import body
from dd_crawler.fetch import connectivity as connectivity
from dd_crawler.fetch.http import Fetch, HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError, Health
from tests.support.proxies import Socks5
from tests.support.raw import fetch_all
from tests.support.servers import free_port, wait_until
from tests.support.web import Reply, page, tree


def test_a_worker_waits_for_a_proxy_that_dies(cli, web):
    def stop_the_proxy(_):
        first.__exit__()
        return Reply(pages["/0"], headers={"Connection": "close"})

    pages = tree(12)
    site = web.site(pages | {"/0": stop_the_proxy})
    hosts = {site.host: (site.host, site.port)}
    first = Socks5(hosts, ("ann", "pr0xysecret"))
    worker = cli.worker([site("/0")], RETRY_TIMES=0, env={"http_proxy": first.url})
    wait_until(lambda: f"The proxy at 127.0.0.1:{first.port} is down" in worker.stderr)
    with Socks5(hosts, first.credentials, port=first.port):
        assert "pr0xysecret" not in worker.wait().stderr
    assert cli.urls() == sorted(map(site, pages))


def test_a_proxy_that_stays_dead_stops_the_worker_and_nothing_is_lost(cli, web):
    patience = "from dd_crawler.fetch import connectivity\nconnectivity._MAX_WAIT = 0.1"
    (cli.folder / "sitecustomize.py").write_text(patience)
    site = web.site(tree(5))
    env = {"http_proxy": f"socks5://127.0.0.1:{(port := free_port())}"}
    last_line = cli.worker([site("/0")], env=env).wait(status=1).stderr.splitlines()[-1]
    assert "is down" in last_line
    with Socks5({site.host: (site.host, site.port)}, port=port):
        cli.crawl([site("/0")], env=env)
    assert set(cli.outcomes().values()) == {("success", None)}
    assert len(cli.items()) == 5


def test_a_worker_keeps_within_its_file_descriptors(cli, web):
    sites = [web.site({"/": page()}, delay=0.02) for _ in range(150)]

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (150, 150))

    worker = cli.crawl(
        [site("/") for site in sites], RETRY_TIMES=0, popen={"preexec_fn": few_files}
    )
    assert len(cli.items()) == len(sites)
    assert "descriptors" not in worker.stderr


def test_no_descriptor_for_a_socket_is_not_the_sites_fault(web):
    site = web.site({"/": Reply(page(), headers={"Connection": "close"})})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)

    async def ask():
        client, request = HttpClient(NetworkOptions(), {}), Fetch(site("/"), on_seed_host=True)
        await client.fetch(request)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            with pytest.raises(FetchError) as failure:
                await client.fetch(request)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert (failure.value.reason, failure.value.health) == ("no_file_descriptors", "unknown")
        assert await client.connectivity.is_to_blame(failure.value.reason)
        await client.close()

    asyncio.run(ask())


def test_no_room_for_a_large_body_is_not_the_sites_fault(web, monkeypatch, tmp_path):
    monkeypatch.setattr(body, "_IN_MEMORY", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    (error,) = fetch_all(web.site({"/": "<p>" * 100_000})("/"))
    assert (error.reason, error.health) == ("no_temporary_space", Health.UNKNOWN)


def is_blamed_on_the_network(host):
    async def ask():
        line = connectivity.ConnectivityMonitor()
        line.unanswered(host)
        return await line.is_to_blame("dns")

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("for_site", "for_others", "is_ours"),
    [
        (socket.EAI_AGAIN, socket.EAI_AGAIN, True),
        (socket.EAI_AGAIN, socket.EAI_NONAME, False),
        (socket.EAI_NONAME, socket.EAI_NONAME, False),
    ],
)
def test_a_silent_resolver_is_known_before_any_answer(monkeypatch, for_site, for_others, is_ours):
    def fail(host, *_):
        raise socket.gaierror(for_site if host == "a.test" else for_others, "")

    monkeypatch.setattr("socket.getaddrinfo", fail)
    assert is_blamed_on_the_network("a.test") == is_ours


def test_a_missing_route_is_known_before_any_answer(monkeypatch):
    assert not is_blamed_on_the_network("127.0.0.1")
    monkeypatch.setattr("socket.socket.connect_ex", lambda *_: errno.ENETUNREACH)
    assert is_blamed_on_the_network("127.0.0.1")
    assert not is_blamed_on_the_network("[::1]")
