"""The dashboard in Chromium, behind nginx with TLS, a path prefix and a token."""

import asyncio
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.redis import RedisOptions
from tests.support import chromium
from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.serving import Server, behind_nginx
from tests.support.web import Web, page, tree

TOKEN = "correct horse"
HOSTILE = '<img src=x onerror="window.hacked=1">'
KEY = "dd:{deepdeep:0}:"
PHONE = {"width": 390, "height": 800}
LONG = "127.0.9.9/" + "archive/" * 12


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """A focused crawl that has reached its budget, a server on it, and one browser."""
    folder = tmp_path_factory.mktemp("dashboard")
    expect.set_options(timeout=60_000)
    with RedisServer(folder / "redis") as redis, Web() as web, sync_playwright() as playwright:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        browser = chromium.launch(playwright)
        try:
            site = web.site(tree(200))
            site.pages["/0"] = page("/1", "/2", "/3", text="solar panels " * 20)
            cli.run("run", site("/0"), site("/gone"), "--keywords", "solar", "--max-pages", 12)
            server = Server(cli, TOKEN, ALLOWED_NETWORKS="127.0.9.0/24")
            with behind_nginx(server, folder) as url:
                yield SimpleNamespace(**locals())
        finally:
            browser.close()
            cli.close()


@pytest.fixture
def tab(stage):
    """Unlocked, on a crawl with no bans and no workers. No script may fail, or ask another host."""
    tab, requests, errors = stage.browser.new_page(ignore_https_errors=True), [], []
    tab.set_default_timeout(60_000)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto(f"{stage.url}?crawl=deepdeep")
    submit(tab, "Token", TOKEN)
    expect(tab.locator("#panels")).to_contain_text("of 12")
    yield tab
    tab.close()
    stage.redis.client.delete(KEY + "workers")
    ask(stage, "resume", {})
    for ban in ask(stage, "status")["bans"]:
        ask(stage, "unban", {"target": ban})
    assert errors == []
    assert all(url.startswith(stage.url) for url in requests)


def ask(stage, path, body=None):
    status, answer = stage.server.ask(
        f"/{path}?crawl=deepdeep", body, Authorization=f"Bearer {TOKEN}"
    )
    assert status == 200, answer
    return answer


def submit(tab, label, text):
    field = tab.get_by_label(label, exact=True)
    field.fill(text)
    tab.locator("form", has=field).get_by_role("button").click()


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def add_worker(stage, silent_for=-3600):
    """A worker's entry in Redis, which lapses 30 seconds after its last heartbeat."""
    stage.redis.client.zadd(KEY + "workers", {"w": (time.time() + 30 - silent_for) * 1000})


def click_twice(tab, target):
    """The second click comes, at the same place, just after the page has shown the first's result.
    The page's clock stands still meanwhile, so a slow machine does not stretch the gap."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    posts = []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    tab.clock.install()
    tab.clock.pause_at(time.time() + 1)
    tab.mouse.click(*place)
    expect(tab.locator("#answer")).to_be_in_viewport()
    tab.clock.run_for(400)
    tab.mouse.click(*place)
    tab.clock.resume()
    expect(button(tab, "Retry failed")).to_be_enabled()
    return posts


def test_a_wrong_token_is_named(stage):
    with stage.browser.new_context(ignore_https_errors=True) as context:
        tab = context.new_page()
        tab.goto(stage.url.rstrip("/"))
        submit(tab, "Token", "not the tökén")
        expect(tab.locator("#trouble")).to_have_text("That token is wrong.")
        expect(button(tab, "Retry failed")).to_be_hidden()


def test_crawled_and_typed_text_stays_text(stage, tab):
    stage.redis.client.hset(KEY + "table:logins", HOSTILE, '{"state": "logged_in"}')
    expect(tab.locator("#panels")).to_contain_text(HOSTILE)
    submit(tab, "Site or URL to ban", HOSTILE)
    expect(tab.locator("#answer")).to_contain_text("img src=x")
    assert (tab.locator("img").count(), tab.evaluate("window.hacked")) == (0, None)


def test_a_crawl_with_no_worker_does_not_look_live(tab):
    expect(tab.locator("#verdict")).to_contain_text("12 pages")
    expect(tab.locator("#panels")).to_contain_text("not found (HTTP 404)")
    expect(button(tab, "Pause")).to_be_hidden()
    submit(tab, "Seeds", "127.0.9.2/idle")
    expect(tab.locator("#answer")).to_contain_text("No worker is running")


def test_pasted_seeds_are_read_as_a_file_is(tab):
    text = "# mine\n127.0.9.1/a\tA title\n127.0.9.1/b # note\n127.0.9.1/c, 127.0.9.1/d\nnonsense"
    submit(tab, "Seeds", text)
    expect(tab.locator("#answer")).to_contain_text("4 queued")
    expect(tab.locator("#answer")).to_contain_text("Skipped line 5")
    expect(tab.get_by_label("Seeds", exact=True)).to_have_value(text)
    for path in "abcd":
        submit(tab, "URL to look up", f"127.0.9.1/{path}")
        expect(tab.locator("#answer")).to_contain_text(f"127.0.9.1/{path}\nIt is queued")


def test_a_private_seed_is_refused_in_plain_words(stage, tab):
    submit(tab, "Seeds", stage.web.site({})("/"))
    answer = tab.locator("#answer")
    expect(answer).to_contain_text("0 queued, 0 known already, 1 refused (on a private address)")
    expect(answer.locator("code")).to_have_text("dd-crawler add_seeds")
    submit(tab, "URL to look up", stage.site("/song.mp3"))
    expect(answer).to_contain_text("with an omitted ending")
    assert "`" not in tab.locator("body").inner_text()


def test_a_site_with_no_dot_is_banned_and_lifted(stage, tab):
    stage.cli.run("add_seeds", "deepdeep", "http://intranet/")  # no worker will look it up
    button(tab, "Ban intranet").click()
    expect(tab.locator("#answer")).to_have_text("Banned intranet. Discarded 1 queued URL.")
    button(tab, "Lift intranet").click()
    expect(tab.locator("#panels")).not_to_contain_text("Bans")


def test_a_second_click_lifts_no_second_ban(stage, tab):
    for site in ("127.0.9.5", "127.0.9.6"):
        ask(stage, "ban", {"target": site})
    assert len(click_twice(tab, button(tab, "Lift 127.0.9.5"))) == 1
    assert ask(stage, "status")["bans"] == ["127.0.9.6"]


def test_a_second_click_does_not_undo_a_pause(stage, tab):
    add_worker(stage)
    assert len(click_twice(tab, button(tab, "Pause"))) == 1
    expect(tab.locator("#state")).to_have_text("paused")
    button(tab, "Resume").click()
    expect(tab.locator("#state")).to_have_text("running")


def test_killed_workers_are_not_shown_as_running(stage, tab):
    add_worker(stage, silent_for=6)
    assert 'data-state="not responding"' in ask(stage, "panels")
    expect(tab.locator("#state")).not_to_have_text("running")


def test_a_hung_server_is_shown_until_it_answers(stage, tab):
    add_worker(stage)
    expect(tab.locator("#state")).to_have_text("running")
    stage.server.process.popen.send_signal(signal.SIGSTOP)
    try:
        expect(tab.locator("#trouble")).to_contain_text("The server does not answer")
        expect(tab).to_have_title("deepdeep: unknown - dd-crawler")
        expect(button(tab, "Pause")).to_be_disabled()
    finally:
        stage.server.process.popen.send_signal(signal.SIGCONT)
    expect(tab.locator("#state")).to_have_text("running")
    expect(tab.locator("#trouble")).to_be_hidden()


def test_an_outage_leaves_no_error_behind(stage, tab):
    tab.route("**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    submit(tab, "Seeds", "127.0.9.3")
    expect(tab.locator("#answer")).to_contain_text("The server does not answer")
    expect(tab.locator("#state")).to_have_text("unknown")
    tab.unroute("**")
    expect(tab.locator("#answer")).to_be_hidden()
    expect(tab.get_by_label("Seeds", exact=True)).to_have_value("127.0.9.3")


def test_a_reload_stays_on_its_crawl(stage, tab):
    async def start_another():
        connection = await Connection.open(RedisOptions(redis_url=stage.redis.url))
        await Crawl.create(connection, "newer")
        await connection.close()

    tab.goto(stage.url)
    expect(tab.locator("#panels")).to_contain_text("of 12")
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        pool.submit(asyncio.run, start_another()).result()
    tab.reload()
    expect(tab.locator("#crawl option")).to_have_count(2)
    expect(tab.locator("#crawl")).to_have_value("deepdeep")


def test_the_focus_follows_its_row(stage, tab):
    ask(stage, "ban", {"target": "127.0.9.8"})
    button(tab, "Lift 127.0.9.8").focus()
    ask(stage, "ban", {"target": "127.0.9.7"})
    expect(button(tab, "Lift 127.0.9.7")).to_be_visible()
    expect(button(tab, "Lift 127.0.9.8")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.locator("#panels")).to_be_focused()
    assert ask(stage, "status")["bans"] == ["127.0.9.7"]


def test_other_scripts_are_readable(stage, tab):
    for target in ("bücher.localhost/日本語/", "127.0.9.9/می‌خواهم"):
        ask(stage, "ban", {"target": target})
        expect(button(tab, f"Lift {target}")).to_be_visible()


@pytest.mark.parametrize("media", ["screen", "print"])
def test_nothing_is_cut_off_on_a_narrow_page(stage, tab, media):
    for ending in ("one", "two"):
        ask(stage, "ban", {"target": LONG + ending})
    tab.set_viewport_size(PHONE)
    tab.emulate_media(media=media)
    expect(tab.locator("#panels")).to_contain_text(LONG + "two")
    cut = "parts => parts.filter(p => p.scrollWidth > p.clientWidth + 1).map(p => p.innerText)"
    assert tab.locator("html, .card, td.text").evaluate_all(cut) == []
    heights = "parts => parts.map(p => p.getBoundingClientRect().height)"
    buttons = tab.locator("button:visible").evaluate_all(heights)
    assert min(buttons) >= 44 if media == "screen" else buttons == []
    assert min(tab.locator(".chart text:visible").evaluate_all(heights)) >= 10


def test_another_page_cannot_steer_a_server_that_has_no_token(stage):
    server, other = Server(stage.cli), stage.web.site({"/": page()})
    address = f"{server.url}pause?crawl=deepdeep"
    with stage.browser.new_context() as context:
        tab = context.new_page()
        tab.goto(other("/"))
        with tab.expect_request(address):
            post = "url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(() => 1, () => 0)"
            tab.evaluate(post, address)
    assert ask(stage, "status")["paused"] is False


def test_the_empty_page_starts_a_crawl_and_shows_its_documents(stage, cli):
    text = "&lt;img src=x&gt;"
    site = stage.web.site(lambda hit: page(f"{hit.path}x", text=text, title=hit.path), delay=1)
    with stage.browser.new_context() as context:
        tab = context.new_page()
        tab.set_default_timeout(60_000)
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.goto(Server(cli, ALLOWED_NETWORKS=site.host).url)
        submit(tab, "Start from these URLs", site("/first"))
        expect(tab.locator("#state")).to_have_text("running")
        expect(tab.locator(".figure strong").first).not_to_have_text("0")
        button(tab, "Stop").click()
        expect(tab.locator("#state")).to_have_text("stopped")
        expect(tab.locator("#verdict code")).to_contain_text("dd-crawler run -o crawls/api-")
        button(tab, "Show documents").click()
        tab.locator("summary").get_by_text("/first", exact=True).click()
        expect(tab.locator("details[open] pre")).to_contain_text("img src=x")
        assert tab.locator("img").count() == 0
        button(tab, "Delete").click()
        expect(tab.get_by_text("There is no crawl yet")).to_be_visible()
