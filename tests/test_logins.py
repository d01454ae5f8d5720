"""Two workers crawl sites of many habits, with credentials from a file."""

from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest

from tests.support.cli import Cli
from tests.support.members import KEY, PASSWORD, Members, write_credentials
from tests.support.servers import RedisServer
from tests.support.web import Reply, Web, page, redirect


def make_sites(web):
    sites = SimpleNamespace(
        plain=Members(web, 30),
        by_get=Members(web, method="get"),
        expiring=Members(web, 40, lifetime=15),
        expiring_in_place=Members(web, 30, lifetime=15, wall=lambda path: in_place.login_page()),
        expiring_to_404=Members(web, 30, lifetime=15, wall=lambda path: None),
        expiring_to_front=Members(web, 30, lifetime=15, wall=lambda path: redirect("/")),
        expiring_to_403=Members(
            web, 30, lifetime=15, wall=lambda path: Reply("Access denied", 403)
        ),
        no_logout=Members(web, logout=""),
        trapdoor=Members(web, 20, extra=lambda n, sid: f"<a href=/door?t=a1b2c3d4e{n}>Hall</a>"),
        chatty=Members(web, extra=lambda n, sid: f"{PASSWORD} <a href=/m/1?s={sid}>{sid}</a>"),
        staff=Members(web, extra=lambda n, sid: "<a href=/m/staff>Staff</a>"),
        refusing=Members(web),
        picky=Members(web, extra=lambda n, sid: "<meta name=robots content=nofollow>" * (n == 1)),
        refusing_quietly=Members(web, refuse=lambda: redirect("/", **{"Set-Cookie": "sid=1"})),
        thief=web.site(lambda hit: page()),
    )
    in_place = sites.expiring_in_place
    sites.exporting = Members(web, action=sites.thief("/take"))
    sites.forwarding = Members(web, submit=lambda *_: redirect(sites.thief("/take"), 307))
    sites.formless = Members(web, login_page=lambda: Reply(page(text="Closed")))
    return sites


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logins")
    with Web() as web, RedisServer(folder / "redis", "--rdbcompression", "no") as redis:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.05)
        cli.settings |= {"LOG_LEVEL": "DEBUG", "ITEM_TEXT": 1}
        sites = make_sites(web)
        members = [site for site in vars(sites).values() if isinstance(site, Members)]
        wrong = [sites.refusing, sites.refusing_quietly]
        arguments = write_credentials(
            cli, *(m("/") for m in members if m not in wrong), wrong=[m("/login") for m in wrong]
        )
        try:
            cli.crawl([site("/") for site in members], *arguments, workers=2, env=KEY)
            cli.crawl([sites.refusing("/m/new")], *arguments, env=KEY)
            redis.client.save()
            sites.cli, sites.members, sites.logins = cli, members, cli.stats()["logins"]
            yield sites
        finally:
            cli.close()


def member_items(crawl, members):
    return {
        item["url"]
        for item in crawl.cli.items()
        if item["url"] in members.private_urls and "For members" in item["raw_content"]
    }


@pytest.mark.parametrize("name", ["plain", "by_get", "no_logout", "chatty", "staff"])
class TestASessionThatLasts:
    def test_every_private_page_is_stored(self, crawl, name):
        members = getattr(crawl, name)
        assert member_items(crawl, members) == members.private_urls

    def test_one_login_serves_both_workers(self, crawl, name):
        ((path, fields),) = getattr(crawl, name).submissions
        assert (path, fields["go"]) == ("/login", ["Log in"])

    def test_the_crawl_never_logs_out(self, crawl, name):
        assert getattr(crawl, name).logouts == 0

    def test_the_statistics_and_the_log_show_the_login(self, crawl, name):
        members = getattr(crawl, name)
        assert crawl.logins[members.site.host]["state"] == "logged_in"
        lines = [line for line in crawl.cli.log() if line["url"] in members.private_urls]
        assert [line["login_success"] for line in lines] == [True] * members.size


@pytest.mark.parametrize(
    "name",
    ["expiring", "expiring_in_place", "expiring_to_403", "expiring_to_404", "expiring_to_front"],
)
def test_an_expired_session_is_renewed_and_no_page_is_lost(crawl, name):
    members = getattr(crawl, name)
    assert member_items(crawl, members) == members.private_urls
    assert 2 <= len(members.submissions) <= 8


def test_a_link_that_ends_the_session_is_remembered(crawl):
    members = crawl.trapdoor
    assert member_items(crawl, members) == members.private_urls
    doors = [end for url, end in crawl.cli.outcomes().items() if "/door" in url]
    assert set(doors) == {("skipped", "logout_link")}
    assert len(doors) >= members.size
    assert len({path for path in members.site.paths if "/door" in path}) < members.size / 2


def test_links_taken_for_logouts_are_fetched_once_they_are_allowed(cli, web):
    members = Members(web, 2, extra=lambda n, sid: "<a href=/door>Hall</a>")
    arguments = write_credentials(cli, members("/login"))
    ending = cli.crawl([members("/")], *arguments, env=KEY).stderr
    assert "(logout_link): run again with -s ALLOW_ACTIONS=PATTERN" in ending
    cli.crawl([], *arguments, env=KEY, ALLOW_ACTIONS="/door")
    assert cli.outcomes()[members("/door")] == ("success", None)


def test_nofollow_on_some_of_a_members_pages_is_obeyed(crawl):
    assert member_items(crawl, crawl.picky) == {crawl.picky(f"/m/{n}") for n in range(4)}


def test_a_wall_that_a_live_session_meets_is_final(crawl):
    assert crawl.cli.outcomes()[crawl.staff("/m/staff")] == ("auth_wall", "login_redirect")


@pytest.mark.parametrize("name", ["refusing", "refusing_quietly"])
class TestWrongCredentials:
    def test_they_are_sent_twice_over_all_workers_and_runs(self, crawl, name):
        assert len(getattr(crawl, name).submissions) == 2

    def test_the_user_is_told(self, crawl, name):
        host = getattr(crawl, name).site.host
        status = crawl.logins[host]
        assert (status["state"], status["reason"]) == ("failed", "wrong_credentials")
        assert any(f"Cannot log in to {host} " in p.stderr for p in crawl.cli.processes)

    def test_public_pages_are_stored_and_private_ones_are_walls(self, crawl, name):
        members = getattr(crawl, name)
        log = {line["url"]: line for line in crawl.cli.log()}
        assert log[members("/about")]["outcome"] == "success"
        assert log[members("/m/0")]["outcome"] == "auth_wall"
        assert log[members("/m/0")]["login_success"] is False


def test_credentials_go_to_no_other_site(crawl):
    assert crawl.thief.hits == []
    assert crawl.logins[crawl.exporting.site.host]["reason"] == "unsafe_form"
    assert crawl.logins[crawl.forwarding.site.host]["state"] != "logged_in"


def test_a_site_with_no_login_form_is_reported(crawl):
    assert crawl.logins[crawl.formless.site.host]["reason"] == "no_login_form"


def test_no_secret_is_in_any_log_item_statistic_or_redis(crawl):
    printed = crawl.cli.run("queue_stats", "dd_crawler", "--top", 20).stdout
    assert "failed (wrong_credentials)" in printed
    files = [p for p in crawl.cli.folder.rglob("*") if p.is_file() and p.name != "logins.json"]
    written = b"".join(path.read_bytes() for path in files)
    assert b"DEBUG: Crawled" in written and b"table:accounts" in written
    secrets = [PASSWORD, quote(PASSWORD), quote_plus(PASSWORD), "c0rrect", "n0t the one"]
    secrets += [cookie for members in crawl.members for cookie in members.issued]
    assert [secret for secret in secrets if secret.encode() in written] == []


def test_the_wrong_key_is_explained(crawl):
    settings = {"env": {"DD_CRAWLER_KEY": "another"}, "LOG_LEVEL": None}
    assert "DD_CRAWLER_KEY_FILE" in crawl.cli.worker(**settings).error()
    command = ("login", "dd_crawler", crawl.plain("/"), "bob", "secret")
    assert "DD_CRAWLER_KEY_FILE" in crawl.cli.start(*command, **settings).error()
