"""What a rendered page may send: with default settings, nothing that changes a site."""

import json

import pytest

from dd_crawler.browser.devtools.writes import may_write
from tests.support.apps import WORDS, script, shell
from tests.support.web import Reply, page

QUERY, MUTATION = {"query": "query A { mutations { id } }"}, {"query": "mutation { read(id: 1) }"}


@pytest.mark.parametrize(
    ("method", "path", "body", "anonymous", "logged_in"),
    [
        ("GET", "/a", None, False, False),
        ("PUT", "/a", None, True, True),
        ("DELETE", "/search", None, True, True),
        ("POST", "/a", {"page": 2}, False, True),
        ("POST", "/index/_search?size=1", {"query": {"match_all": {}}}, False, False),
        ("POST", "/graphql", QUERY, False, False),
        ("POST", "/graphql", {"query": "# all\n{ a }"}, False, False),
        ("POST", "/graphql", {"query": "#" * 50 + "\n" * 200_000 + "x"}, False, True),
        ("POST", "/graphql", MUTATION, True, True),
        ("POST", "/graphql", [QUERY, MUTATION], True, True),
        ("POST", "/graphql", {"query": "fragment F on A { b } mutation { c }"}, True, True),
        ("POST", "/graphql", {"extensions": {"persistedQuery": {}}}, False, True),
    ],
)
def test_which_requests_may_write(method, path, body, anonymous, logged_in):
    url, text = f"http://a.test{path}", json.dumps(body)
    judged = [may_write(method, url, text, is_form=False, is_logged_in=is_in) for is_in in (0, 1)]
    assert judged == [anonymous, logged_in]


def test_under_an_account_a_page_reads_and_changes_nothing(cli, web):
    busy = shell(
        f"""
        const post = (url, body) => fetch(url, {{method: "POST", body: JSON.stringify(body)}});
        framed.submit();
        navigator.sendBeacon("/did/beacon");
        onpagehide = () => fetch("/did/leave", {{method: "POST", keepalive: true}});
        download.click();
        Promise.allSettled([
          post("/did/seen", {{}}), post("/did/graphql", {json.dumps(MUTATION)}),
          fetch("/did/item", {{method: "DELETE"}}), fetch("/did/item?action=delete"),
          fetch("/did/logout"), post("/graphql", {json.dumps(QUERY)}), post("/allowed", {{}}),
          new Promise((done) => new Worker("/worker.js").onmessage = done),
        ]).then(() => {{ show("read"); main.submit() }})""",
        "<form id=framed method=post action=/did/frame target=f></form><iframe name=f></iframe>"
        "<form id=main method=post action=/did/form></form>"
        "<iframe src='/did/page?do=revert&sectok=0123456789abcdef'></iframe>"
        "<a id=download download href='/did/file?action=delete'></a>"
        "<script src=/assets/logout.js></script>"
        "<link rel=stylesheet href='/did/style?action=delete'>"
        '<script type=speculationrules>{"prefetch": [{"urls": ["/did/next?action=delete"]}],'
        '"prerender": [{"urls": ["/did/after?action=delete"]}]}</script>'
        "<div class=consent-requests><button onclick=\"fetch('/did/no')\">Reject</button></div>",
    )
    site = web.site(
        {
            "/": page("/busy", "/starved", "/leaves"),
            "/busy": Reply(busy, headers={"Speculation-Rules": '"/did/rules.json"'}),
            "/starved": shell("fetch('/did/load', {method: 'POST'}).then(() => show('fed'))"),
            "/leaves": shell("location = '/did/page?action=delete'"),
            "/worker.js": script(
                "fetch('/did/work', {method: 'PUT'}).finally(() => postMessage(1))"
            ),
        }
    )
    (cli.folder / "headers.txt").write_text("Authorization: Bearer sesame")
    cli.crawl([site("/")], HEADERS_FILE="headers.txt", ALLOW_ACTIONS="/allowed$")

    assert [path for path in site.paths if path.startswith("/did")] == []
    assert {"/graphql", "/allowed", "/assets/logout.js"} <= set(site.paths)
    (item,) = (item for item in cli.items() if item["url"] == site("/busy"))
    assert f"read<p>{WORDS}" in item["raw_content"] and item["metadata"]["writes_refused"] >= 8
    assert cli.outcomes()[site("/starved")] == ("failed", "writes_refused")
