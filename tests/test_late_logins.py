"""Credentials that come to a running crawl, login forms, wall policies and the login service."""

import json
import os
import pty
import signal
import stat
from types import SimpleNamespace

import pytest

from tests.support.members import KEY, LOGIN, PASSWORD, Members, self_signed, write_credentials
from tests.support.proxies import Socks5
from tests.support.servers import wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect


def logged(cli, url, **facts):
    return any(line["url"] == url and facts.items() <= line.items() for line in cli.log())


def test_a_running_crawl_logs_in_and_fetches_earlier_pages_again(cli, web):
    members = Members(web)
    env = {"DD_CRAWLER_KEY": "", "DD_CRAWLER_KEY_FILE": "", "XDG_CONFIG_HOME": str(cli.folder)}
    worker = cli.worker([members("/")], SCHEDULER_IDLE_BEFORE_CLOSE=600, env=env)
    wait_until(lambda: logged(cli, members("/m/0"), outcome="auth_wall"))
    wait_until(lambda: logged(cli, members("/about")))
    key = cli.folder / "dd-crawler/key"
    assert not key.exists()

    keyboard, terminal = pty.openpty()
    popen = {"stdin": terminal, "start_new_session": True}
    command = cli.start("login", "dd_crawler", members("/"), LOGIN, env=env, popen=popen)
    wait_until(lambda: "Password:" in command.stderr)
    os.write(keyboard, f"{PASSWORD}\n".encode())
    command.wait()
    os.close(keyboard)
    os.close(terminal)

    # Only a member's /about links to /m/extra.
    for url in (members("/m/extra"), *members.private_urls):
        wait_until(lambda url=url: logged(cli, url, outcome="success", login_success=True))
    worker.popen.send_signal(signal.SIGTERM)
    worker.wait()
    assert cli.urls().count(members("/about")) == 2
    assert (len(members.submissions), members.logouts) == (1, 0)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_right_credentials_follow_wrong_ones_after_the_crawl_has_ended(cli, web):
    class WithPhoto(Members):
        def serve(self, hit):
            if hit.path == "/photo.png":
                is_member = any(sid in hit.headers.get("Cookie", "") for sid in self.sessions)
                return Reply(b"png", 200 if is_member else 403, {"Content-Type": "image/png"})
            reply = super().serve(hit)
            return reply + "<img src=/photo.png>" if hit.path == "/about" else reply

    members, by_file = WithPhoto(web), Members(web)
    cli.settings["FILES_STORE"] = "files"
    seeds = [members("/"), by_file("/")]
    cli.crawl(seeds, *write_credentials(cli, wrong=seeds), env=KEY)
    assert "login" in cli.start("login", "dd_crawler", members("/"), env=KEY).error()
    cli.run("login", members("/login"), LOGIN, PASSWORD, env=KEY)
    cli.crawl((), *write_credentials(cli, by_file("/")), env=KEY)
    for site in (members, by_file):
        assert {site("/m/extra"), *site.private_urls} <= set(cli.urls())
        assert len(site.submissions) == 3
    assert [len(i["objects"]) for i in cli.items() if i["url"] == members("/about")] == [0, 1]


def test_a_crawl_with_no_login_lists_few_pages_however_many_sites_it_has(cli, web, redis_server):
    sites = [web.site({"/": page("/a"), "/a": page()}) for _ in range(4)]
    cli.crawl([site("/") for site in sites], LOGIN_REFETCH_PAGES=3)
    assert sum(map(redis_server.client.llen, redis_server.client.keys("*shelf:login*"))) == 3


def test_login_forms_are_found_and_walls_are_skipped(cli, web):
    form = """<form action=/session method=post><label>Username</label><input name=username>
        <label>Password</label><input type=password name=password>
        <input type=submit value="Log in"></form><a href=/forgot>Forgot?</a>"""
    joining = """<form action=/register method=post><input name=first_name><input name=last_name>
        <input name=email><input type=password name=password><input type=password name=confirm>
        <input type=submit value="Create account"></form>"""
    site = web.site(
        {
            "/": page("/moved", "/covered", "/basic", "/forbidden"),
            "/moved": redirect("/signin?next=/moved"),
            "/signin?next=/moved": form,
            "/covered": "<h1>Please log in</h1><input type=password>",
            "/basic": Reply("", 401),
            "/forbidden": Reply("You must be logged in", 403),
        }
    )
    other = web.site({"/": joining})
    cli.crawl([site("/"), other("/")], AUTOLOGIN_ENABLED=1)

    found = {item["url"]: item["metadata"]["has_login_form"] for item in cli.items()}
    assert found == {site("/"): False, site("/signin?next=/moved"): True, other("/"): False}
    assert logged(cli, site("/signin?next=/moved"), has_login_form=True)
    walls = {url: why for url, (outcome, why) in cli.outcomes().items() if outcome == "auth_wall"}
    assert walls == {
        site("/moved"): "login_redirect",
        site("/covered"): "login_page",
        site("/basic"): "http_401",
        site("/forbidden"): "login_page",
    }
    assert cli.stats()["login_forms"] == {site.host: {"url": site("/signin?next=/moved")}}
    assert f"Login forms\n  {site.host}  {site('/signin')}" in cli.processes[-1].stdout
    assert {hit.method for hit in site.hits} == {"GET"}


def test_abort_stops_at_the_first_wall(cli, web):
    members = Members(web)
    worker = cli.worker([members("/")], AUTH_WALL_POLICY="abort").wait(status=1)
    assert f"{members('/m/0')} is behind a login" in worker.stderr.splitlines()[-1]


def test_relogin_opens_a_page_that_wants_a_fresh_login(cli, web):
    class Strict(Members):
        def members_page(self, path, sid):
            if path == "/m/2" and len(self.submissions) < 2:
                return self.wall(path)
            return super().members_page(path, sid)

    members = Strict(web)
    arguments = write_credentials(cli, members("/"))
    cli.crawl([members("/")], *arguments, AUTH_WALL_POLICY="relogin", env=KEY)
    assert members.private_urls <= set(cli.urls())
    assert len(members.submissions) == 2


@pytest.fixture(scope="module")
def secure(tmp_path_factory, shared_redis):
    """Logins over HTTPS, on sites whose links or forms lead to plain HTTP."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        host = "127.0.9.1"
        plain = web.site(lambda hit: page(), host=host)
        tls = self_signed(cli.folder)
        members = Members(web, host=host, tls=tls, extra=lambda *_: page(plain("/clear")))
        leaky_plain = web.site(lambda hit: page(), host="127.0.9.2")
        leaky = Members(web, host="127.0.9.2", tls=tls, action=leaky_plain("/login"))
        arguments = write_credentials(cli, members("/"), leaky("/"))
        cli.settings["DOWNLOAD_VERIFY_CERTIFICATES"] = 0
        (cli.folder / "headers.txt").write_text("X-Key: secret")
        cli.crawl([members("/"), leaky("/")], *arguments, HEADERS_FILE="headers.txt", env=KEY)
    return SimpleNamespace(urls=cli.urls(), members=members, plain=plain, leaky_plain=leaky_plain)


def test_a_login_works_over_https(secure):
    assert secure.members.private_urls <= set(secure.urls)
    assert {hit.headers["X-Key"] for hit in secure.members.site.hits} == {"secret"}


def test_a_sessions_cookies_and_headers_keep_to_https(secure):
    assert secure.plain.paths == ["/clear"]
    sent = {(hit.headers["Cookie"], hit.headers["X-Key"]) for hit in secure.plain.hits}
    assert sent == {(None, None)}


def test_a_form_on_https_is_not_sent_over_plain_http(secure):
    assert secure.leaky_plain.hits == []


def test_a_session_keeps_to_its_proxy(cli, web):
    proxied = Members(web)
    with Socks5({proxied.site.host: (proxied.site.host, proxied.site.port)}) as socks:
        arguments = write_credentials(cli, proxied("/"))
        cli.crawl([proxied("/")], *arguments, env=KEY | {"http_proxy": socks.url})
        socks.asked.clear()
        cli.crawl([proxied("/m/later")], env=KEY, UNSET="HTTPPROXY_ENABLED")
        assert socks.asked == [proxied.site.host]
    assert logged(cli, proxied("/m/later"), outcome="success")
    assert len(proxied.submissions) == 1


def test_an_autologin_service_does_the_login(cli, web):
    members, refusing = Members(web), Members(web)
    members.sessions["from-the-service"] = 0
    cookie = {"name": "sid", "value": "from-the-service", "domain": members.site.host, "path": "/"}
    answers = iter(
        [{"status": "pending"}, {"status": "solved", "cookies": [cookie], "start_url": "/m/0"}]
    )

    def answer(hit):
        is_right = json.loads(hit.body)["password"] == PASSWORD
        return json.dumps(next(answers) if is_right else {"status": "error", "error": "badauth"})

    service = web.site({"/login-cookies": answer})
    arguments = write_credentials(cli, members("/login"), wrong=[refusing("/")])
    cli.crawl([members("/"), refusing("/")], *arguments, AUTOLOGIN_URL=service("/"), env=KEY)
    assert members.private_urls <= set(cli.urls())
    assert members.submissions == refusing.submissions == []
    asked = [json.loads(hit.body) for hit in service.hits]
    assert asked.count({"url": members("/login"), "username": LOGIN, "password": PASSWORD}) == 2
    assert len(asked) == 4
