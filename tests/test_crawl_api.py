"""Crawls that a caller of the HTTP API starts, and what such a caller cannot do."""

import json
from types import SimpleNamespace

import jsonschema
import pytest

from tests.support.cli import Cli
from tests.support.servers import wait_until
from tests.support.serving import Server
from tests.support.topical import prose
from tests.support.web import Web, page, redirect, tree

PUBLIC = "127.0.20.1"  # stands for the public web, as the server's only allowed network


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server on a private Redis, whose operator has credentials."""
    folder = tmp_path_factory.mktemp("hosting")
    cli = Cli(folder, DOWNLOAD_DELAY=0)
    with Web() as web:
        try:
            private = web.site({"/": page(text="secret")})
            site = web.site(tree(12), host=PUBLIC)
            site.pages["/0"] = page("/1", "/2", "/3", "/4", "/moved", text="Hello", title="Root")
            site.pages["/moved"] = redirect(private("/"))
            (folder / "headers.txt").write_text("Authorization: Bearer hunter2")
            account = {"url": site("/login"), "login": "me", "password": "hunter2"}
            (folder / "logins.json").write_text(json.dumps([account]))
            secrets = {"HEADERS_FILE": "headers.txt", "LOGIN_CREDENTIALS": "logins.json"}
            limits = {"API_MAX_RUNNING": 1, "API_MAX_PAGES": 50, "API_MAX_CRAWLS": 2}
            server = Server(cli, ALLOWED_NETWORKS=PUBLIC, **secrets, **limits)
            description = server.ask("/openapi.json")[1]
            yield SimpleNamespace(**locals())
        finally:
            cli.close()


def call(served, address, body=None, status=200):
    """The answer, which must be as the description says."""
    got, answer = served.server.ask(address, body)
    assert got == status, answer
    paths, components = served.description["paths"], served.description["components"]
    operation = paths[address.partition("?")[0]]["get" if body is None else "post"]
    [content] = operation["responses"][str(status)]["content"].values()
    jsonschema.validate(answer, content["schema"] | {"components": components})
    return answer


def read_all(served, name, query="limit=5"):
    documents, cursor = [], ""

    def is_done():
        nonlocal cursor
        answer = call(served, f"/documents?crawl={name}&cursor={cursor}&{query}")
        documents.extend(answer["documents"])
        cursor = answer["cursor"]
        return answer["is_done"]

    wait_until(is_done, timeout=120)
    return documents


@pytest.fixture(scope="module")
def finished(served):
    body = {"text": f"{served.site('/0')} # the root", "scope": "web"}
    name = call(served, "/crawls", body)["crawl"]
    return SimpleNamespace(name=name, documents=read_all(served, name))


def test_each_page_comes_once_as_markdown(served, finished):
    assert sorted(d["url"] for d in finished.documents) == sorted(map(served.site, tree(12)))
    root = finished.documents[0]
    assert (root["title"], root["markdown"][:5], root["score"]) == ("Root", "Hello", None)
    assert call(served, f"/status?crawl={finished.name}")["figures"]["stored"] == 12


def test_a_long_document_is_read_in_parts(served, finished):
    whole = finished.documents[3]
    query = f"crawl={finished.name}&cursor={whole['cursor']}&limit=1&offset=2&max_chars=5"
    [part] = call(served, f"/documents?{query}")["documents"]
    assert part == whole | {"markdown": whole["markdown"][2:7]}


def test_a_caller_gets_no_credential_and_no_private_page(served, finished):
    assert not any("Authorization" in hit.headers for hit in served.site.hits)
    assert "/login" not in served.site.paths
    assert call(served, f"/status?crawl={finished.name}")["missing"] == {"address_refused": 1}
    assert "private" in call(served, "/crawls", {"urls": [served.private("/")]}, 400)["error"]
    assert served.private.hits == []


def test_a_worker_refuses_a_private_seed_that_it_is_not_to_trust(cli, web):
    """As when a name resolves otherwise for the worker than it did for the server."""
    private = web.site({"/": page()})
    cli.crawl([private("/")], TRUST_SEEDS=0)
    assert (cli.outcomes(), private.hits) == ({private("/"): ("skipped", "address_refused")}, [])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"urls": []}, "0 seeds"),
        ({"urls": [PUBLIC] * 101}, "from 1 to 100"),
        ({"urls": ["./headers.txt"]}, "not an http(s) URL"),
        ({"urls": [f"http://me:hunter2@{PUBLIC}/"]}, "password"),
        ({"max_pages": 0}, "1 to 50"),
        ({"max_pages": 51}, "1 to 50"),
        ({"settings": {"ALLOWED_NETWORKS": "127.0.0.0/8"}}, "unknown field"),
        ({"output": "elsewhere"}, "unknown field"),
        ({"topic": "123"}, "no words"),
    ],
)
def test_a_bad_request_starts_nothing(served, finished, given, cause):
    assert cause in call(served, "/crawls", {"urls": [served.site("/0")]} | given, 400)["error"]
    assert call(served, "/crawls")["crawls"] == [finished.name]
    assert [path.name for path in (served.folder / "crawls").iterdir()] == [finished.name]


@pytest.mark.parametrize("name", ["", "..", "api-00000000"])
def test_only_a_started_crawl_can_be_read_or_deleted(served, finished, name):
    for path, body in (("documents", None), ("stop", {}), ("delete", {})):
        assert "was started through" in call(served, f"/{path}?crawl={name}", body, 400)["error"]


def test_the_number_of_crawls_is_limited_and_a_stopped_one_keeps_its_pages(served, finished):
    endless = served.web.site(lambda hit: page(f"{hit.path}x"), host=PUBLIC, delay=1)
    body = {"urls": [endless("/")]}
    name = call(served, "/crawls", body)["crawl"]
    assert name in call(served, "/crawls", body, 429)["error"]
    wait_until(lambda: call(served, f"/documents?crawl={name}")["documents"])
    assert call(served, f"/stop?crawl={name}", {}) == {"stopped": name}
    status = call(served, f"/status?crawl={name}")
    assert (status["state"], status["items"]) == ("stopped", len(read_all(served, name)))
    assert "delete one of" in call(served, "/crawls", body, 429)["error"]
    assert call(served, f"/delete?crawl={name}", {}) == {"deleted": name}
    assert call(served, "/crawls")["crawls"] == [finished.name]
    assert not (served.folder / "crawls" / name).exists()


def test_a_topic_scores_the_documents(served):
    pages = {f"/{subject}": page(text=prose(subject)) for subject in ("food", "cars")}
    site = served.web.site(pages, host=PUBLIC)
    body = {"urls": [*map(site, pages)], "topic": "cooking and baking recipes"}
    name = call(served, "/crawls", body)["crawl"]
    assert [d["url"] for d in read_all(served, name, "min_score=0.5")] == [site("/food")]
    call(served, f"/delete?crawl={name}", {})


def test_a_crawl_is_stopped_at_the_time_limit(cli, web):
    endless = web.site(lambda hit: page(f"{hit.path}x"), delay=1)
    server = Server(cli, ALLOWED_NETWORKS=endless.host, API_MAX_SECONDS=1)

    def problem():
        answer = server.ask(f"/documents?crawl={started['crawl']}")[1]
        return not answer["is_running"] and answer["problem"]

    status, started = server.ask("/crawls", {"urls": [endless("/")]})
    assert "time limit" in (wait_until(problem) if status == 200 else started["error"])


def test_a_started_crawl_has_its_folder_where_the_operator_says(cli, web):
    site = web.site({"/": page()})
    server = Server(cli, ALLOWED_NETWORKS=site.host, API_CRAWLS_FOLDER="hosted")
    name = server.ask("/crawls", {"urls": [site("/")]})[1]["crawl"]
    wait_until(lambda: not server.ask(f"/documents?crawl={name}")[1]["is_running"])
    assert (cli.folder / "hosted" / name / "runs.jl").exists()
