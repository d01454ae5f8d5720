"""The ways from one page to the next, other than an ordinary link."""

import asyncio
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.actions.markup import is_action_element
from dd_crawler.extract.content.pages import content_of
from dd_crawler.extract.page import Page

SITE = "http://a.org"
HERE = f"{SITE}/here"

# Each script with the seconds after which it goes to /next.
REDIRECTS = {
    "location = '/next'": 0,
    'window.location.href="next";': 0,
    "<!--\ntop.location.replace('\\/next')\n//-->": 0,
    "document.location.assign(`/\\u006eext`)": 0,
    "console.log('moved; see {'); // location = '/no'\nlocation = '/next'": 0,
    "location = '/no'; location = '/next'": 0,
    "var to = '/next';\nlocation.href =\n  to": 0,
    "(function () { location = '/next' })()": 0,
    "(function () { location = '/next' }());": 0,
    "!function () { location = '/next' }()": 0,
    "window.onload = function () {\n  location = '/next'\n}": 0,
    "go()\nfunction go()\n{ location = '/next' }": 0,
    "function go() { location = '/next' } window.onload = go": 0,
    "document.addEventListener('DOMContentLoaded', () => { location = '/next' })": 0,
    "setTimeout(() => location = '/next', 500)": 0.5,
    "const wait = 500; setTimeout(function () { location.replace('/next') }, wait)": 0.5,
    "window.setTimeout(\"location.href='/next'\", 1500)": 1.5,
}
STAYS = [
    "if (screen.width < 1) location = '/next'",
    "if (screen.width < 1)\n  location = '/next'",
    "if (screen.width < 1) {\n  f();\n  location = '/next';\n}",
    "if (screen.width) f();\nelse\n  location = '/next'",
    "window.old &&\n(location = '/next')",
    "function go() { location = '/next' }",
    "var go = () =>\n  location = '/next'",
    "(function () { if (screen.width) return; location = '/next' })()",
    "addEventListener('click', () => { location = '/next' })",
    "/* location = '/next' */",
    "var help = \"; location = '/next';\"",
    "var place = {}; place.location = '/next'",
    "location.hash = 'next'",
    "location = '#top'",
]
COMPUTED = [
    "location = '/next' + '?a=1'",
    "location = '/next'\n  + '?a=1'",
    "location = `/${'next'}`",
    "var to = '/no'; if (screen.width) to = '/next'; location = to",
    "document.cookie = 'a=1'; location = '/next'",
]
CLICKS = [
    "location.href='/next'",
    "javascript:window.location = 'next'; return false",
    "parent.frames['main'].location.href='/next'",
    "track('/no'); document.location.assign('/next')",
    "window.open('next', 'help', 'width=300')",
    "void(open('/next'))",
    "openWin('/next', 300)",
    "MM_goToURL('parent', '/next'); return document.MM_returnValue",
]


def links(html, **options):
    return [link.removeprefix(SITE) for link in Page(HERE, html, **options).links]


@pytest.mark.parametrize(("script", "seconds"), REDIRECTS.items())
def test_a_script_that_always_leaves_is_a_redirect(script, seconds):
    assert Page(HERE, f"<script>{script}</script>").refresh == (seconds, f"{SITE}/next")


@pytest.mark.parametrize("script", STAYS + COMPUTED)
def test_any_other_script_is_no_redirect(script):
    assert Page(HERE, f"<script>{script}</script>").refresh is None


def test_the_target_of_a_script_that_sets_a_cookie_is_still_a_link():
    assert links("<script>document.cookie = 'a=1'; location = '/next'</script>") == ["/next"]


def test_onload_may_call_a_function_of_the_page():
    html = "<script>function go() { location = '/next' }</script><body onload='setTimeout(go, 9)'>"
    assert Page(HERE, html).refresh == (0.009, f"{SITE}/next")


@pytest.mark.parametrize(
    "start", ["<script type=text/plain>", "<script src=a.js>", "<template><script>"]
)
def test_a_script_that_is_not_run_is_no_redirect(start):
    assert Page(HERE, f"{start}location = '/next'</script>").refresh is None


@pytest.mark.parametrize("handler", CLICKS)
def test_a_click_handler_with_a_plain_url_is_a_link(handler):
    assert links(f'<div onClick="{escape(handler)}">') == ["/next"]
    assert links(f'<a href="JavaScript:{escape(handler)}">') == ["/next"]


@pytest.mark.parametrize(
    "handler",
    [
        "location = '/item/' + id",
        "window.open('/item/' + id)",
        "openWin('menu', '/item/' + id)",
        "if (location == '/x') f()",
        "request.open('GET', '/x')",
        "fetch('/like')",
        "openTab('prices')",
        "alert(\"location = '/x'\")",
    ],
)
def test_other_click_handlers_are_not_links(handler):
    assert links(f'<div onclick="{escape(handler)}">') == []


@pytest.mark.parametrize(
    "markup",
    [
        "<button onclick=\"if (confirm('Sure?')) location = '/7'\">",
        "<a href=\"javascript:if (confirm('Sure?')) location = '/7'\">",
    ],
)
def test_a_script_link_that_asks_first_is_an_action(markup):
    assert is_action_element(Page(HERE, markup).links[f"{SITE}/7"])


def test_a_menu_that_jumps_links_to_its_options():
    options = "<option value=''>Choose<option value=/a>A<option value=b.html>B</select>"
    assert links(f'<select onchange="location = this.value">{options}') == ["/a", "/b.html"]
    assert links(f'<select onchange="this.form.submit()">{options}') == []


def test_link_elements_lead_to_the_neighbours_only():
    html = '<link rel="prefetch Next" href=/3><link rel=prev href=/1><link rel=stylesheet href=/s>'
    assert links(html) == ["/3", "/1"]


def test_an_anchor_describes_a_url_that_a_link_element_also_names():
    page = Page(HERE, "<link rel=next href=/3><a href=3>Chapter 3</a>")
    assert page.links[f"{SITE}/3"].text == "Chapter 3"


def test_links_in_svg():
    assert links('<svg><a xlink:href="/a"></a><a href="/b"></a></svg>') == ["/a", "/b"]


def test_shadow_roots_are_read_and_other_templates_are_not():
    page = Page(
        HERE,
        """<x-a><template shadowRootMode="open"><a href=/a>one</a>
        <script>"</template>"</script><template><a href=/no>hidden</a></template>
        <x-b><template shadowrootmode=closed><a href=/b>two</a></template></x-b>
        </template>three</x-a>""",
    )
    assert (list(page.links), page.text) == ([f"{SITE}/a", f"{SITE}/b"], "one two three")


@pytest.mark.parametrize(
    "part", ["<title/>", '<script src="a>b" />', "<textarea/>", "<![CDATA[a > <title>]]>"]
)
def test_nothing_in_xhtml_swallows_the_rest_of_the_page(part):
    assert links(f'<html>{part}<a href="/next">a</a></html>', is_xml=True) == ["/next"]


def test_xhtml_with_a_prefix():
    xhtml = '<h:html xmlns:h="http://www.w3.org/1999/xhtml"><h:a href="/next">a</h:a></h:html>'
    assert links(xhtml, is_xml=True) == ["/next"]


@pytest.mark.parametrize(
    ("value", "refresh"),
    [
        ("0; url=/next", (0, "/next")),
        (" 2.9 , URL = '/next' junk", (2, "/next")),
        ("1 /it's", (1, "/it's")),
        ("30", (30, "/here")),
        ("0;url=", (0, "/here")),
        ("soon; url=/next", None),
        ("0; url=javascript:f()", None),
    ],
)
def test_a_refresh_means_the_same_in_a_header_and_in_a_meta_tag(value, refresh):
    expected = refresh and (refresh[0], SITE + refresh[1])
    assert Page(HERE, "", refresh_header=value).refresh == expected
    assert Page(HERE, f'<meta http-equiv=refresh content="{value}">').refresh == expected


def test_the_soonest_refresh_wins():
    page = Page(HERE, "<meta http-equiv=refresh content='1;/a'>", refresh_header="600")
    assert page.refresh == (1, f"{SITE}/a")


PIECES = [
    *"\"'`\\(){};,=\n /*",
    *("location", ".replace", "setTimeout(", "function f()", "f()", "open(", '"0"', "var a", "a"),
    *("\\ud800", "=>", "9" * 400, "²", "<script>", "<template shadowrootmode=open>", "/>"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_no_script_costs_a_page_its_other_links(code, is_xml):
    html = f'<a href="/kept" onclick="{escape(code)}"></a><script>{code}</script>'
    page = Page(HERE, html, is_xml=is_xml)
    assert f"{SITE}/kept" in page.links
    assert page.refresh is None or page.refresh[1].startswith("http")


def test_a_shadow_root_is_main_content_and_a_plain_template_is_not():
    html = "<p><template shadowrootmode=open>Shown</template></p><template>Hidden</template>"
    assert asyncio.run(content_of(Page(HERE, html))).text == "Shown"
