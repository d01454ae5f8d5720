"""Login walls with status 200, and the public pages that look like them."""

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse

from dd_crawler.worker.walls import wall_of
from tests.support.web import page

NOINDEX = '<meta name="robots" content="noindex,nofollow">'
FORM = "<form method=post><input name=u><input type=password name=p><button>OK</button></form>"
MENU = "".join(f"<a href=/topic/{n}>A topic with a long name</a> " for n in range(80))
LOGIN = "<a href='/index.php?title=Special:UserLogin'>"
ARTICLE = "<p>" + "Words that a reader came for. " * 40


def themed(content, head="", sidebar=""):
    return f"{head}<nav>{MENU}<a href=/login>Log in</a></nav><main>{content}</main>{sidebar}"


WALLS = {
    "mediawiki": themed(
        f"<h1>Login required</h1>Please {LOGIN}log in</a> to view other pages.", NOINDEX
    ),
    "mediawiki_in_finnish": themed(
        "<h1>Sisäänkirjautuminen vaaditaan</h1>Sinun täytyy "
        "<a href='/w?title=Toiminnot:Kirjaudu&amp;returnto=A'>kirjautua sisään</a>.",
        NOINDEX,
    ),
    "dokuwiki": themed(f"<h1>Permission Denied</h1><p>Sorry.</p><h1>Login</h1>{FORM}", NOINDEX),
    "dokuwiki_in_czech": themed(f"<h1>Nepovolená akce</h1><p>Promiňte.</p>{FORM}", NOINDEX),
    "forum": themed(f"<h2>Information</h2><p>You need to be logged in to view this forum.{FORM}"),
    "refusal_with_a_link": themed("<h1>Access denied</h1>Members can <a href=/login>enter</a>."),
    "demand_alone": "<h1>Minutes</h1><p>You must be logged in to view this page.",
    "demand_in_german": "<p>Sie müssen sich anmelden, um diese Seite zu sehen.",
    "demand_in_japanese": "<p>このページを見るにはログインが必要です。",
    "no_landmark": f"<nav>{MENU}</nav><p>Please <a href=/login>sign in</a> to continue.",
}
PAGES = {
    "box_in_a_sidebar": themed("<h1>Hours</h1>Open at nine.", NOINDEX, f"<aside>{FORM}</aside>"),
    "box_in_the_content": themed(f"<h1>News</h1>The fair is on Monday.{FORM}"),
    "box_under_an_article": themed(f"<h1>News</h1>{ARTICLE}{FORM}", NOINDEX),
    "article_about_it": themed(f"<h1>Login required</h1>Please {LOGIN}log in</a>.{ARTICLE}"),
    "stub_about_it": themed("<h1>Access denied</h1>An error that a server gives.", NOINDEX),
    "invitation_to_comment": themed(f"<h1>Sunset</h1>Please {LOGIN}log in</a> to comment."),
    "form_for_commenting": f"<a href=/>Home</a>A short post. Please log in to comment.{FORM}",
    "teaser": themed(f"<h1>Fair</h1>It opens on Monday. {LOGIN}Log in</a> to read more."),
    "picture": themed(f"<img src=a.jpg>{LOGIN}Log in</a> to see it in full size."),
    "empty": themed("", NOINDEX),
}


def wall_in(html):
    url = "https://example.org/a"
    return wall_of(Request(url), HtmlResponse(url, body=html, encoding="utf-8"))


@pytest.mark.parametrize("name", WALLS)
def test_a_demand_in_place_of_the_content_is_a_wall(name):
    assert wall_in(WALLS[name]) == "login_page"


@pytest.mark.parametrize("name", PAGES)
def test_a_public_page_is_no_wall(name):
    assert wall_in(PAGES[name]) is None


def test_a_wall_gives_no_item_until_the_policy_is_to_keep_it(cli, web):
    site = web.site({"/": page("/a"), "/a": WALLS["demand_alone"]})
    cli.crawl([site("/")])
    assert cli.outcomes()[site("/a")] == ("auth_wall", "login_page")
    assert cli.urls() == [site("/")]
    cli.run("retry", "dd_crawler", "--reason", "auth_wall")
    cli.crawl(AUTH_WALL_POLICY="keep")
    assert cli.urls() == [site("/"), site("/a")]
