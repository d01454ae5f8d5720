"""The page of labels in Chromium, behind a proxy that adds a prefix, with a token."""

import http.client
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium
from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.topical import prose
from tests.support.web import Reply, Web, page
from tests.test_serve import TOKEN, Server

MARKUP = '<img src=x onerror="window.ran=1">'
PATH = "/птицы/" + "гнездо" * 20


def proxy_to(server):
    def forward(hit):
        if not hit.path.startswith("/prefix/"):
            return None
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request(
            hit.method, hit.path.removeprefix("/prefix"), hit.body, dict(hit.headers)
        )
        with connection.getresponse() as reply:
            kept = ("Content-Type", "Content-Security-Policy")
            answer = Reply(reply.read(), reply.status, {name: reply.headers[name] for name in kept})
        connection.close()
        return answer

    return forward


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    with RedisServer(folder / "redis") as redis, Web() as web, sync_playwright() as playwright:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        escaped = MARKUP.replace("<", "&lt;")
        birds = web.site({quote(PATH): page(text=f"{escaped} {prose('birds')}", title=escaped)})
        cars = web.site({f"/{n}": page(text=prose("cars", n), title=f"Car {n}") for n in range(4)})
        try:
            cli.run("run", birds(quote(PATH)), *map(cars, cars.pages), "--keywords", "bird, nest")
            server = Server(cli, TOKEN)
            proxy = web.site(proxy_to(server))
            browser = chromium.launch(playwright)
            expect.set_options(timeout=30_000)
            yield SimpleNamespace(**locals())
        finally:
            cli.close()


@pytest.fixture
def tab(served):
    tab, errors = served.browser.new_page(viewport={"width": 390, "height": 800}), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(served.proxy("/prefix/review?view=best"))
    tab.get_by_label("Token").fill(TOKEN)
    tab.keyboard.press("Enter")
    expect(tab.locator("#pages li")).to_have_count(5)
    yield tab
    tab.close()
    assert not errors


def labels(served):
    found = served.server.ask("/pages?view=labelled", Authorization=f"Bearer {TOKEN}")[1]
    sites = {site["site"]: site["label"] for site in found["sites"] if site["label"]}
    return {page["title"]: page["label"] for page in found["pages"]} | sites


def test_crawled_text_is_text_and_fits_a_phone(served, tab):
    first = tab.locator("#pages li").first
    expect(first.get_by_role("link")).to_have_text(MARKUP)
    expect(first.locator(".url")).to_contain_text(PATH)
    expect(first.locator(".reasons")).to_contain_text("for: ")
    expect(tab.locator("#words_for")).to_contain_text(", ")
    assert tab.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    tab.get_by_label("Site", exact=True).select_option(served.cars.host)
    expect(tab.locator("#pages li")).to_have_count(4)


def test_a_double_click_is_one_label_which_one_undo_takes_back(served, tab):
    button = tab.locator("#pages li", has_text="Car 2").get_by_role(
        "button", name="Wanted", exact=True
    )
    button.dblclick()
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    assert labels(served) == {"Car 2": "wanted"}
    tab.get_by_role("button", name="Undo").click()
    expect(tab.get_by_role("button", name="Undo")).to_be_hidden()
    assert labels(served) == {}


def test_keys_label_pages_and_sites_and_undo_them_in_turn(served, tab):
    second = tab.locator("#pages h2").nth(1).inner_text()
    for key in ("j", "n", "y", "Shift+N"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("status")).to_have_text(f"Marked the site {served.cars.host} unwanted.")
    assert labels(served) == {MARKUP: "unwanted", second: "wanted", served.cars.host: "unwanted"}
    for _ in range(3):
        tab.keyboard.press("u")
    expect(tab.get_by_role("button", name="Undo")).to_be_hidden()
    assert labels(served) == {}


def test_the_form_changes_the_keywords_and_undo_brings_them_back(tab):
    tab.get_by_text("Topic and learnt words").click()
    tab.get_by_label("Keywords").fill("engine, wheel")
    tab.get_by_role("button", name="Change the topic").click()
    tab.mouse.move(0, 0)
    expect(tab.locator("#pages h2").last).to_have_text(MARKUP)
    tab.get_by_role("button", name="Undo").click()
    expect(tab.get_by_label("Keywords")).to_have_value("bird, nest")


def test_the_dashboard_links_to_it_and_a_dead_server_is_said(tab):
    tab.get_by_role("link", name="Dashboard").click()
    tab.get_by_role("link", name="Review pages").click()
    expect(tab.locator("#pages li")).to_have_count(5)
    tab.route("**/label?*", lambda route: route.abort())
    tab.get_by_role("button", name="Unwanted", exact=True).first.click()
    expect(tab.get_by_role("status")).to_contain_text("The server does not answer")
    expect(tab.locator("#pages [aria-pressed=true]")).to_have_count(0)
