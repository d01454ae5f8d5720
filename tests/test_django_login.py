"""A real application's login."""

import sqlite3
from contextlib import closing

from tests.support.cli import ROOT
from tests.support.members import KEY, LOGIN, PASSWORD, write_credentials
from tests.support.servers import free_port, wait_until


def test_djangos_admin_is_crawled_and_its_session_is_renewed(cli):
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
    pages = ["", "auth/user/", "auth/user/1/change/", "password_change/"]
    assert {admin + page for page in pages} <= set(cli.urls())
    assert "/delete/" not in django.stderr
    assert all(line["login_success"] for line in cli.log())
    assert "auth_wall" not in {line["outcome"] for line in cli.log()}
    assert posts() == ["POST /admin/login/?next=/admin/ HTTP/1.1"]

    with closing(sqlite3.connect(cli.folder / "site.db")) as database, database:
        ((session,),) = database.execute("select session_key from django_session")
        database.execute("delete from django_session")
    cli.crawl([f"{admin}auth/user/?q=ali"], **settings)
    (item,) = (item for item in cli.items() if item["url"].endswith("?q=ali"))
    assert "1 user" in item["raw_content"]
    assert len(posts()) == 2
    written = "".join(p.stderr for p in cli.processes) + str(cli.items()) + str(cli.log())
    assert session not in written and PASSWORD not in written
