"""Onion sites, through a SOCKS5 server and through real Privoxy."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from dd_crawler.fetch.addresses import allowed_addresses
from dd_crawler.fetch.http import Fetch, HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError
from tests.support.members import KEY, Members, self_signed, write_credentials
from tests.support.proxies import Privoxy, Socks5, privoxy_program
from tests.support.raw import RawServer
from tests.support.servers import free_port
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect

SHOP, CLUB, SECURE, GONE = (f"{letter * 56}.onion" for letter in "abcd")
# Python announces its look-ups, and uvloop does not: so these crawls run on Python's own loop.
WATCH = """
import sys
def watch(event, args):
    if event.startswith(("socket.getaddrinfo", "socket.gethostby")):
        print("look-up", args[0], flush=True)
        if "onion" in str(args[0]):
            raise OSError
sys.addaudithook(watch)
"""


def watch_look_ups(cli):
    (cli.folder / "sitecustomize.py").write_text(WATCH)
    cli.settings["ASYNCIO_EVENT_LOOP"] = "asyncio.SelectorEventLoop"


def address(site):
    return site.host, site.port


@pytest.fixture(scope="module", params=["socks5", "privoxy"])
def crawl(request, tmp_path_factory, shared_redis):
    proxy = request.param
    if proxy == "privoxy" and not privoxy_program():
        pytest.skip("Privoxy is not installed")
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        watch_look_ups(cli)
        club = Members(web)
        clear = web.site({"/": page(), "/linked": page()}, host="127.0.0.1")
        clear_url = f"http://clear.localhost:{clear.port}"
        secure = web.site({"/": page()}, tls=self_signed(cli.folder))
        onward = [f"{clear_url}/linked", f"http://{GONE}/", f"https://{SECURE}/"]
        shop = web.site(
            {
                "/robots.txt": "User-agent: *\nDisallow: /barred",
                "/": page("/moved", "/barred", "/missing", "/slow", *onward),
                "/moved": redirect(f"http://{CLUB.upper()}/"),
                "/slow": Reply(page(), delay=0.3),
            }
        )
        hosts = {SHOP: address(shop), CLUB: address(club.site), SECURE: address(secure)}
        (cli.folder / "headers.txt").write_text(f"Referer: http://{SHOP}/")
        with contextlib.ExitStack() as stack:
            credentials = ("tor", "pr0xysecret") if proxy == "socks5" else None
            socks = first = stack.enter_context(Socks5(hosts, credentials))
            if proxy == "privoxy":
                first = stack.enter_context(Privoxy(cli.folder, socks))
            worker = cli.crawl(
                [f"http://{SHOP}/", f"{clear_url}/"],
                *write_credentials(cli, f"http://{CLUB}/"),
                HTTP_PROXY=first.url,
                HEADERS_FILE="headers.txt",
                DOWNLOAD_VERIFY_CERTIFICATES=0,
                SITE_COOLDOWN=0.05,
                DOWNLOAD_DELAY_MAX=0.05,
                LOG_LEVEL="DEBUG",
                env=KEY,
            )
    return SimpleNamespace(
        cli=cli, worker=worker, socks=socks, shop=shop, clear=clear, clear_url=clear_url
    )


def test_onion_pages_logins_and_links_outward_are_crawled(crawl):
    fetched = {f"http://{SHOP}/slow", f"http://{CLUB}/m/5", f"https://{SECURE}/"}
    assert fetched | {f"{crawl.clear_url}/linked"} <= set(crawl.cli.urls())


def test_an_onion_sites_own_error_is_its_outcome(crawl):
    assert crawl.cli.outcomes()[f"http://{SHOP}/missing"] == ("failed", "http_404")


def test_an_onion_site_that_is_gone_is_retried_and_the_proxys_page_is_no_item(crawl):
    assert crawl.cli.outcomes()[f"http://{GONE}/"][0] == "failed"
    assert crawl.socks.asked.count(GONE) > 1
    assert not any("Privoxy" in item["raw_content"] for item in crawl.cli.items())


def test_an_onion_sites_robots_txt_is_obeyed(crawl):
    assert "/barred" not in crawl.shop.paths


def test_onion_sites_and_no_others_go_through_tor(crawl):
    assert set(crawl.socks.asked) == {SHOP, CLUB, SECURE, GONE}


def test_no_onion_name_is_looked_up(crawl):
    assert "look-up 127.0.0.1" in crawl.worker.stdout and "onion" not in crawl.worker.stdout


def test_no_onion_name_is_sent_to_another_site(crawl):
    assert not any("onion" in str(hit.headers) for hit in crawl.clear.hits)


def test_the_proxys_password_is_not_logged(crawl):
    assert "pr0xysecret" not in crawl.worker.stderr


def test_without_a_proxy_onion_links_are_dropped_and_an_onion_seed_is_an_error(cli, web):
    watch_look_ups(cli)
    site = web.site({"/": page(f"http://{SHOP}/", "/out"), "/out": redirect(f"http://{CLUB}./")})
    worker = cli.crawl([site("/")])
    assert "onion" not in worker.stdout
    assert cli.stats()["dropped"] == {"onion_without_proxy": 2}
    assert "HTTP_PROXY" in cli.worker([f"http://{SHOP}/"]).error()


def reason_for(url, **settings):
    async def fetch():
        client = HttpClient(NetworkOptions.read(settings), {})
        try:
            return (await client.fetch(Fetch(url, on_seed_host=True))).status
        except FetchError as error:
            return error.reason, error.retry
        finally:
            await client.close()

    return asyncio.run(fetch())


def test_onion_sites_have_their_own_time_out(web):
    site = web.site({"/": Reply(page(), delay=0.2)})
    with Socks5({SHOP: address(site)}) as socks:
        settings = {"HTTP_PROXY": socks.url, "DOWNLOAD_TIMEOUT": 0.05}
        assert reason_for(f"http://{SHOP}/", **settings) == 200
        assert reason_for(site("/"), **settings) == ("timeout", True)
        assert reason_for(f"http://{SHOP}/", **settings, ONION_TIMEOUT=0.05) == ("timeout", True)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxys_own_failure_is_one_to_retry(tmp_path, scheme):
    url = f"{scheme}://{GONE}/"
    for kind in ("http", "socks5"):
        stopped = f"{kind}://127.0.0.1:{free_port()}"
        assert reason_for(url, HTTP_PROXY=stopped) == ("proxy_down", True)
    with Socks5({}) as socks:
        assert reason_for(url, HTTP_PROXY=socks.url) == ("proxy", True)
        if privoxy_program():
            with Privoxy(tmp_path, socks) as privoxy:
                assert reason_for(url, HTTPS_PROXY=privoxy.url) == ("proxy", True)


def test_a_bad_address_a_circuits_time_out_and_a_stopped_tor_have_their_own_reasons(tmp_path):
    url = f"http://{GONE}/"
    with Socks5({}, failure=1) as socks:
        old = f"http://{'a' * 16}.onion/"
        assert reason_for(old, HTTP_PROXY=socks.url) == ("bad_onion_address", False)
    with Socks5({}, failure=6) as socks:
        assert reason_for(url, HTTP_PROXY=socks.url) == ("circuit_timeout", True)
    with Socks5({}, ("ann", "secret")) as socks:
        wrong = socks.url.replace("secret", "wrong")
        assert reason_for(url, HTTP_PROXY=wrong) == ("proxy_login_refused", True)
    with RawServer() as forwarded:  # it accepts, and has nothing behind it
        gone = f"socks5://127.0.0.1:{forwarded.port}"
        assert reason_for(url, HTTP_PROXY=gone) == ("proxy_down", True)
    if privoxy_program():
        with Privoxy(tmp_path, socks) as privoxy:
            for either in (url, f"https://{GONE}/"):
                assert reason_for(either, HTTP_PROXY=privoxy.url) == ("proxy_down", True)


def test_a_site_cannot_pass_itself_off_as_a_stopped_tor(web):
    copied = Reply("(Privoxy@localhost) socks5 server unreachable", 503)
    proxy = web.site({f"http://{SHOP}/": copied})
    assert reason_for(f"http://{SHOP}/", HTTP_PROXY=proxy.url) == ("proxy", True)


def test_the_resolver_itself_refuses_an_onion_name(monkeypatch):
    asked = []
    monkeypatch.setattr("socket.getaddrinfo", lambda *args: asked.append(args) or [])
    with pytest.raises(FetchError, match="dns"):
        asyncio.run(allowed_addresses(f"www.{SHOP}.", ()))
    assert asked == []
