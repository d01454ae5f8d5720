"""Pages that look complete are rendered only where samples show that scripts add to them."""

from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from dd_crawler.browser.additions import additions
from dd_crawler.browser.detection import may_be_scripted
from dd_crawler.browser.scripts import scripts_id
from dd_crawler.browser.templates import Family, Template
from dd_crawler.extract.page import Page
from tests.support.apps import WORDS, script
from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.web import Reply, Web, page

PATHS = [f"/{n}" for n in range(10)]


def chain(source, more=None):
    """Ten pages, each linking to the next, so that they come in order."""
    pages = {
        path: page(*PATHS[n + 1 : n + 2], text=WORDS) + "<script src=/site.js></script>"
        for n, path in enumerate(PATHS)
    }
    return pages | {"/site.js": script(source)} | (more or {})


def shop(source, has_prices):
    """Its script loads a text for each page, which is empty unless it is a product's price."""
    paths = ["/0", "/1", "/2", "/about/0", "/about/1", "/product/0", "/product/1", "/product/2"]
    pages = {"/site.js": script(source)}
    for n, path in enumerate(paths):
        pages[path] = page(*paths[n + 1 : n + 2], text=WORDS) + "<script src=/site.js></script>"
        pages[f"{path}.txt"] = f"price{n}" if has_prices and "product" in path else " "
    return pages


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampling")
    add, number = "document.body.insertAdjacentHTML('beforeend', %s)", "location.pathname.slice(1)"
    with Web() as web, RedisServer(folder) as redis:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.05)
        idle = web.site(chain(add % "''"))
        menu = web.site(chain(add % "'<a href=/menu>menu</a>'", {"/menu": page()}))
        late = web.site(chain(f"if ([4, 7].includes(+{number})) " + add % f"'added' + {number}"))
        removes = f"document.links[0]?.remove(); {add % '`added`'}"
        scroll = web.site(chain(removes, {"/2": page(text=WORDS)}))
        broken = web.site(chain("", {"/site.js": Reply("", 500), "/1": page(text=WORDS)}))
        still, downloads = chain(add % '""'), count()

        def with_teaser(hit):
            found = still.get(hit.path)
            return f"{found}<p>teaser{next(downloads)}" if hit.path in PATHS else found

        varying = web.site(with_teaser)
        robots = '<meta name=robots content="noindex, nofollow">'
        tool = web.site(chain(add % "'added'", {"/0": robots + still["/0"]}))
        copies = [web.site(chain(add % "``")) for _ in range(3)]
        loader = "fetch(location.pathname + '.txt').then(r => r.text()).then(t => %s)" % (add % "t")
        shops = [web.site(shop(loader, prices)) for prices in (False, True)]
        cli.crawl([site("/0") for site in web.sites])
        yield SimpleNamespace(**locals(), items=cli.items(), outcomes=cli.outcomes())
        cli.close()


def rendered(site):
    return [path for path in PATHS if site.paths.count(path) > 1]


def items_of(crawl, url):
    return [item for item in crawl.items if item["url"] == url]


def test_scripts_that_add_nothing_cost_a_few_samples(crawl):
    assert rendered(crawl.idle) == ["/0", "/1", "/7"]
    for path in PATHS:
        (item,) = items_of(crawl, crawl.idle(path))
        assert item["raw_content"] == crawl.idle.pages[path]


def test_sites_with_the_same_scripts_that_load_nothing_share_their_samples(crawl):
    assert sum(len(rendered(site)) for site in crawl.copies) == 3
    assert all(items_of(crawl, site(path)) for site in crawl.copies for path in PATHS)


def test_scripts_that_load_are_sampled_in_each_folder_of_each_site(crawl):
    plain, priced = crawl.shops
    loaded = [path.removesuffix(".txt") for path in plain.paths if path.endswith(".txt")]
    assert loaded == ["/0", "/1", "/about/0", "/product/0", "/product/2"]
    for n in range(3):
        assert f"price{5 + n}" in items_of(crawl, priced(f"/product/{n}"))[-1]["raw_content"]


def test_what_the_server_varies_is_not_taken_for_the_work_of_scripts(crawl):
    assert rendered(crawl.varying) == ["/0", "/1", "/7"]


def test_a_page_that_is_noindex_and_nofollow_is_not_sampled(crawl):
    assert crawl.tool.paths.count("/0") == 1


def test_a_menu_that_is_the_same_on_every_page_is_followed_without_rendering_them_all(crawl):
    assert items_of(crawl, crawl.menu("/menu"))
    assert rendered(crawl.menu) == ["/0", "/1", "/2", "/7"]


def test_pages_from_before_the_discovery_are_rendered_after_it(crawl):
    def has_addition(path):
        return ["added" in item["raw_content"] for item in items_of(crawl, crawl.late(path))]

    assert has_addition("/7") == [True]
    assert has_addition("/4") == [False, True]
    assert has_addition("/5") == has_addition("/9") == [False]


def test_a_link_that_a_script_removes_is_still_followed(crawl):
    assert items_of(crawl, crawl.scroll("/2"))


def test_a_failed_sample_keeps_the_page_and_says_so(crawl):
    (item,) = items_of(crawl, crawl.broken("/0"))
    assert item["metadata"]["render_error"] == "render_incomplete"
    assert crawl.outcomes[crawl.broken("/0")] == ("success", None)


def test_a_menu_that_differs_by_page_is_rendered_while_it_brings_new_links(cli, web):
    def manual(next_in_menu):
        """Twelve pages, of which the first links to as many as do not need the menu."""
        link = f"`<nav><a href=/${{{next_in_menu}}}>part${{{next_in_menu}}}</a></nav>`"
        source = "const n = +location.pathname.slice(1);"
        source += f"if (n < 11) document.body.insertAdjacentHTML('beforeend', {link})"
        return {
            f"/{n}": page(text=f"{WORDS} {n}") + f"<script>{source}</script>" for n in range(12)
        }

    only_in_menus, linked = web.site(manual("n + 1")), web.site(manual("1 + n"))
    linked.pages["/0"] += "".join(f"<a href=/{n}>{n}</a>" for n in range(12))
    cli.crawl([only_in_menus("/0"), linked("/0")], DOWNLOAD_DELAY=0)
    assert len({item["url"] for item in cli.items()}) == 24
    assert len(linked.paths) <= 12 + 4


def test_scripts_that_cannot_add_anything_start_no_browser(cli, web):
    tags = """<script src=/js/jquery-3.7.1.min.js></script><script src=/absent.js></script>
        <script type=application/ld+json>"innerHTML"</script><script>menu.hidden = false</script>
        <script>document.createElement('script').src = '//googletagmanager.com/'</script>"""
    pages = chain("onclick = () => document.body.classList.toggle('open')")
    site = web.site(pages | {path: pages[path] + tags for path in PATHS})
    browser = cli.folder / "browser"
    browser.write_text("#!/bin/sh\ntouch started\n")
    browser.chmod(0o755)
    cli.crawl([site("/0")], CHROMIUM_BIN=browser)
    assert sorted(site.paths) == sorted([*PATHS, "/site.js", "/absent.js"])
    assert not (cli.folder / "started").exists()


def test_no_page_of_a_sphinx_manual_is_considered():
    pages = sorted(Path("/usr/share/doc").glob("python3.*/html/*.html"))
    assert pages
    assert not [p for p in pages if may_be_scripted(Page("http://a.test/", p.read_text()))]


@pytest.mark.parametrize(
    ("samples", "needs_rendering", "is_due"),
    [
        (["", ""], False, False),
        (["menu", "menu"], False, True),
        (["menu", "menu", ""], False, False),
        (["menu one", "menu two"], True, False),
        (["", "one"], True, False),
    ],
)
def test_what_samples_teach(samples, needs_rendering, is_due):
    template = Template(name="name")
    for added in samples:
        template.learn(set(added.split()))
    assert (template.needs_rendering, template.is_due(Family(loads=True))) == (
        needs_rendering,
        is_due,
    )


@pytest.mark.parametrize(
    ("loads", "has_links", "is_idle"),
    [(False, False, True), (False, True, False), (True, True, True)],
)
def test_links_are_looked_for_on_each_site(loads, has_links, is_idle):
    family = Family(loads=loads, has_links=has_links)
    for _ in range(3):
        family.learn({"Search"})
    assert family.is_idle is is_idle


def test_a_clock_and_a_share_buttons_query_are_no_additions():
    after = Page("http://a.test/", "<p>Hello 12:30 <a href='http://b.test/share?url=a'></a>")
    assert additions(Page(after.url, "<p>Hello"), after) == {"http://b.test/share"}


def test_colouring_code_is_no_addition():
    plain = Page("http://a.test/", '<pre>SetEnv "a/b.gif" <b>X</b>Y</pre>')
    coloured = '<pre>Set<i>Env</i> <i>"</i>a<i>/</i>b.gif" XY</pre>'
    assert not additions(plain, Page(plain.url, coloured))
    assert additions(plain, Page(plain.url, f"{coloured}<p>Deprecated")) == {"Deprecated"}


def test_scripts_that_differ_only_in_data_are_the_same():
    html = "<script src=/a.js?v={0}></script><script>app.innerHTML = 'page {0}'</script>"
    ids = [scripts_id(Page("http://a.test/", h)) for h in (html.format(1), html.format(2), "")]
    assert ids[0] == ids[1] != ids[2]
