"""Two workers crawl sites that are full of junk, and sites that only look so."""

import itertools
import random
import re
from types import SimpleNamespace

import pytest

from tests.support.cli import Cli
from tests.support.web import Web, page

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in ("lo", "ra", "mi", "ne")]


def text_of(name):
    return " ".join(random.Random(str(name)).choices(WORDS, k=60))


def article(name, *links, footer=""):
    anchors = "".join(f'<a href="{link}">more</a> ' for link in links)
    return f"<title>{name}</title><h1>{name}</h1><p>{text_of(name)}</p>{anchors}<p>{footer}</p>"


def noindex(html, directives="noindex"):
    return f'<meta name="robots" content="{directives}">{html}'


def number_in(hit):
    return int(re.sub(r"\D", "", hit.path) or 0)


def children(n, size):
    return range(3 * n + 1, min(size, 3 * n + 4))


def wiki(hit):
    n = number_in(hit)
    if "history" in hit.path:
        return noindex(article(f"History of {n}", f"/wiki/{n}"), "noindex,nofollow")
    if "printable" in hit.path or hit.path.startswith("/wiki/"):
        views = f"/w.php?title={n}&do=history", f"/wiki/{n}?printable=yes", f"/related/{n}"
        return article(f"Article {n}", *(f"/wiki/{c}" for c in children(n, 120)), *views)
    return None


def sessions():
    ids = random.Random(1)

    def serve(hit):
        links = (f"/s/{ids.getrandbits(64):016x}/page{n}" for n in range(30))
        footer = f"Generated in {ids.random():.2f} s"
        return article(hit.path.rpartition("/")[2], *links, footer=footer)

    return serve


def archive(hit):
    """Only the last of its noindex lists has an article that the front page lacks."""
    n = number_in(hit)
    if hit.path.startswith("/list"):
        return noindex(article(f"List {n}", f"/post/{n}", *[f"/list?page={n + 1}"] * (n < 40)))
    links = [*(f"/post/{n}" for n in range(40)), "/list?page=1"] if hit.path == "/" else []
    return article(hit.path, *links)


def tags(hit):
    """Each noindex tag page leads to one new article, which is fetched after all the tags."""
    n = number_in(hit)
    if hit.path.startswith("/tag/"):
        return noindex(article(f"Tag {n}", f"/hidden/{n}"))
    if hit.path.startswith("/post/"):
        return article(hit.path, f"/tag/{n}")
    return article(hit.path, *(f"/post/{n}" for n in range(40) if hit.path == "/"))


def shop(hit):
    """One template, title and canonical URL. Only the price tells products apart."""
    if hit.path == "/":
        return page(*(f"/{kind}.php?colour={n}" for n in range(8) for kind in "abcdef"))
    price = hit.path.encode()[1] * 10 + number_in(hit)
    canonical = f'<link rel="canonical" href="{hit.path.partition("?")[0]}">'
    return canonical + article("Shop", footer=f"<aside>{price} EUR</aside>")


def translations(hit):
    """The first pages are not translated, and the others are."""
    if hit.path == "/":
        return page(*(f"/doc/{n}{query}" for n in range(90) for query in ("", "?lang=de")))
    n = number_in(hit)
    return article(f"Seite {n}" if "?" in hit.path and n >= 10 else f"Page {n}")


def twin(hosts):
    def serve(hit):
        n = number_in(hit)
        return article(n, *(f"{host}/{c}" for c in children(n, 100) for host in hosts))

    return serve


def soft_404s(hit):
    if hit.path == "/":
        return page(*(f"/gone/{n}" for n in range(120)))
    return page(title="Page not found", text="Sorry.")


def table(hit):
    """Any click on a column gives one more order of the same rows."""
    if hit.path.startswith("/row"):
        return article(hit.path)
    order = hit.path.partition("=")[2]
    rows = random.Random(order).sample(range(10), 10)
    sorts = (f"/?sort={column}{order[:3]}" for column in "abcde")
    cells = "".join(f'<a href="/row/{n}">{WORDS[n]}</a> ' for n in rows)
    return article("Table", *sorts, footer=cells)


def staging(hit):
    n = number_in(hit)
    return noindex(article(n, *(f"/{c}" for c in range(60) if not n)))


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    settings = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 2}
    cli = Cli(tmp_path_factory.mktemp("junk"), **settings)
    with Web() as web:
        made = (archive, tags, shop, translations, soft_404s, staging, table)
        sites = {pages.__name__: web.site(pages) for pages in made}
        sites |= {"wiki": web.site(wiki), "sessions": web.site(sessions())}
        hosts = []
        sites["first"] = web.site(twin(hosts))
        sites["second"] = web.site(twin(hosts), host=sites["first"].host)
        hosts += [sites["first"].url, sites["second"].url]
        seeds = [site("/wiki/0" if name == "wiki" else "/") for name, site in sites.items()]
        ended = cli.crawl(seeds, workers=2, MAX_PAGES=3000)
        metadata = {item["url"]: item["metadata"] for item in cli.items()}
        yield SimpleNamespace(cli=cli, ending=ended.stderr, metadata=metadata, **sites)
    cli.close()


def count(site, part):
    return sum(part in path for path in site.paths)


def test_every_article_of_a_wiki_is_fetched(crawl):
    assert {f"/wiki/{n}" for n in range(120)} <= set(crawl.wiki.paths)


@pytest.mark.parametrize("view", ["history", "printable", "related"])
def test_most_views_of_the_articles_are_not(crawl, view):
    assert 5 <= count(crawl.wiki, view) < 70


def test_a_site_with_session_ids_ends_with_all_its_pages(crawl):
    assert len(crawl.sessions.paths) <= 300
    assert len({path.rpartition("/")[2] for path in crawl.sessions.paths}) == 31


def test_a_twin_host_is_not_crawled_again(crawl):
    paths = crawl.first.paths + crawl.second.paths
    assert set(paths) == {"/", *(f"/{n}" for n in range(1, 100))}
    assert len(paths) < 160  # of 200


def test_a_table_is_not_fetched_in_all_its_780_orders(crawl):
    assert count(crawl.table, "/row/") == 10 and count(crawl.table, "sort=") < 100


def test_a_folder_of_soft_404s_is_left(crawl):
    assert count(crawl.soft_404s, "gone") < 70


def test_noindex_pagination_is_followed_to_its_end(crawl):
    assert "/post/40" in crawl.archive.paths


def test_noindex_pages_that_lead_to_new_articles_overturn_their_rule(crawl):
    assert count(crawl.tags, "/hidden/") == 40


def test_a_check_overturns_a_rule_and_brings_back_what_it_skipped(crawl):
    assert {f"/doc/{n}?lang=de" for n in range(10, 90)} <= set(crawl.translations.paths)


def test_products_on_one_template_are_no_copies(crawl):
    products = [facts for url, facts in crawl.metadata.items() if ".php?colour" in url]
    assert len(products) == 48 and not any("junk" in facts for facts in products)


def test_a_site_that_is_all_noindex_is_crawled_whole(crawl):
    assert len(crawl.staging.paths) == 61


def test_junk_is_stored_and_marked(crawl):
    for site, part, mark in (
        (crawl.wiki, "history", "noindex"),
        (crawl.soft_404s, "gone", "soft_404"),
    ):
        marks = {crawl.metadata[site(path)].get("junk") for path in site.paths if part in path}
        assert marks == {mark}


def test_a_copy_names_its_original(crawl):
    printable = [crawl.wiki(path) for path in crawl.wiki.paths if "printable" in path]
    for url in printable:
        original = url.partition("?")[0]
        assert crawl.metadata[url]["junk"] == "copy" and crawl.metadata[url]["copy_of"] == original
        assert "junk" not in crawl.metadata[original]


def test_skipped_junk_is_counted_and_can_be_fetched_after_all(cli, web):
    site = web.site(soft_404s)
    ending = cli.crawl([site("/")]).stderr
    skipped = 120 - count(site, "gone")
    assert re.search(rf"  {skipped} URLs like others .*\(junk\): .*-s SKIP_JUNK=0", ending)
    assert "Finished: nothing else is left" in ending
    cli.crawl([site("/")], SKIP_JUNK=0)
    assert sorted(site.paths) == sorted(itertools.chain(["/"], (f"/gone/{n}" for n in range(120))))
