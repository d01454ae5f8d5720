"""A real application's login."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.cli import ROOT
from tests.support.members import KEY, LOGIN, PASSWORD, write_credentials
from tests.support.servers import free_port, wait_until
from tests.support.shared_crawl import shared_crawl


@pytest.fixture(scope="module")
def site(tmp_path_factory, shared_redis):
    """Django's admin is crawled, ends the session, and is crawled again."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, _):
        port = free_port()
        admin = f"http://127.0.0.1:{port}/admin/"
        program = ("-m", "tests.support.django_site", port, LOGIN, PASSWORD)
        unset = dict.fromkeys(cli.settings)
        django = cli.start(program=tuple(map(str, program)), env={"PYTHONPATH": str(ROOT)}, **unset)
        wait_until(lambda: django.stdout, what="Django")
        settings = {"DOMAIN_LIMIT": 1, "DENY_URLS": r"\?", "LOG_LEVEL": "DEBUG", "env": KEY}

        def posts():
            return [line.split('"')[1] for line in django.stderr.splitlines() if '"POST' in line]

        cli.crawl([admin], *write_credentials(cli, admin), **settings)
        first = SimpleNamespace(urls=cli.urls(), log=cli.log(), posts=posts(), asked=django.stderr)
        with closing(sqlite3.connect(cli.folder / "site.db")) as database, database:
            ((session,),) = database.execute("select session_key from django_session")
            database.execute("delete from django_session")
        cli.crawl([f"{admin}auth/user/?q=ali"], **settings)
    return SimpleNamespace(cli=cli, admin=admin, first=first, session=session, posts=posts())


def test_djangos_admin_is_crawled(site):
    pages = ["", "auth/user/", "auth/user/1/change/", "password_change/"]
    assert {site.admin + page for page in pages} <= set(site.first.urls)


def test_every_page_is_fetched_with_the_session(site):
    assert all(line["login_success"] for line in site.first.log)
    assert "auth_wall" not in {line["outcome"] for line in site.first.log}


def test_nothing_is_changed_on_the_site(site):
    assert "/delete/" not in site.first.asked
    assert site.first.posts == ["POST /admin/login/?next=/admin/ HTTP/1.1"]


def test_an_ended_session_is_renewed_once(site):
    (item,) = (item for item in site.cli.items() if item["url"].endswith("?q=ali"))
    assert "1 user" in item["raw_content"]
    assert len(site.posts) == 2


def test_neither_the_session_nor_the_password_is_written(site):
    cli = site.cli
    written = "".join(p.stderr for p in cli.processes) + str(cli.items()) + str(cli.log())
    assert site.session not in written and PASSWORD not in written
