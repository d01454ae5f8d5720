"""A real wiki, crawled as its administrator."""

import pytest

from tests.support import dokuwiki
from tests.support.members import KEY, LOGIN, PASSWORD, write_credentials
from tests.support.programs import program
from tests.support.servers import free_port, wait_until


@pytest.fixture
def wiki(tmp_path):
    program("php")
    if not dokuwiki.PROGRAM.exists():
        pytest.skip("needs DokuWiki: scripts/install-programs tests")
    port, log = free_port(), tmp_path / "php.log"
    with log.open("w") as file:
        server = dokuwiki.serve(dokuwiki.install(tmp_path / "wiki", LOGIN, PASSWORD), port, file)
    try:
        wait_until(lambda: "started" in log.read_text(), what="PHP")
        yield f"http://127.0.0.1:{port}/doku.php"
    finally:
        server.kill()
        server.wait()


def test_every_article_is_stored_and_nothing_changes(cli, wiki):
    before = dokuwiki.state(cli.folder / "wiki")
    credentials = write_credentials(cli, f"{wiki}?id=start&do=login")
    many_views = r"do=(media|admin|diff|index|recent|backlink|export)|/lib/|feed\.php"
    cli.crawl([f"{wiki}?id=start"], *credentials, DOMAIN_LIMIT=1, DENY_URLS=many_views, env=KEY)

    pages = {item["url"]: item["raw_content"] for item in cli.items()}
    for title in dokuwiki.TITLES:
        assert f"The second text on {title}" in pages[f"{wiki}?id={title}"]
    assert any("do=revert" in html for html in pages.values())
    assert dokuwiki.state(cli.folder / "wiki") == before
    assert cli.stats()["dropped"]["action"] > len(dokuwiki.TITLES)
