"""What a release stored opens, whole, in this version. tests/released/make.py stored it."""

import gzip
import json
import re
import shutil

import pytest

from tests.released.site import EXPLAINED_PAGE, KEY, SIZE, serve
from tests.support.cli import ROOT, Cli
from tests.support.servers import RedisServer

STORED = ROOT / "tests/released/0.1.0"


@pytest.fixture
def stored(tmp_path):
    """The command, in a folder with the release's output, on a Redis with its stopped crawl."""
    shutil.copytree(STORED / "out", tmp_path / "out")
    (tmp_path / "dump.rdb").write_bytes(gzip.decompress((STORED / "dump.rdb.gz").read_bytes()))
    with RedisServer(tmp_path) as redis:
        # The crawl knows its folder by a path of the machine that made it.
        (folder_key,) = redis.client.keys("*:output_folder")
        redis.client.set(folder_key, bytes(tmp_path / "out"))
        cli = Cli(tmp_path, REDIS_URL=redis.url)
        yield cli
        cli.close()


def scores_in(explanation):
    page = re.search(r"Page score (\S+):", explanation)[1]
    return page, re.findall(r"(\d\.\d\d)  http://[^/]+(/\d+)", explanation)


def test_a_stopped_crawl_resumes_with_its_queue_rules_model_and_session(stored, web):
    site, before = serve(web), stored.urls()
    stored.run("run", "--max-pages", 100, env=KEY)

    assert stored.urls() == sorted(site(f"/{n}") for n in range(SIZE))
    assert not {"/login", "/logout", "/private/notes"} & set(site.paths)
    added = [item for item in stored.items() if item["url"] not in before]
    for item in added:
        is_about_birds = int(item["url"].rpartition("/")[2]) % 3 == 0
        assert (item["metadata"]["page_score"] > 0.5) == is_about_birds
        assert item["text"]


def test_a_stopped_crawl_has_the_same_statistics(stored):
    then, now = json.loads((STORED / "stats.json").read_text()), stored.stats("deepdeep")
    assert {name: now[name] for name in then} == then


@pytest.mark.parametrize(("argument", "file"), [("page_clf", "page_clf"), ("clf", "Q")])
def test_a_model_file_gives_the_same_scores(cli, web, argument, file):
    site = web.site({"/": EXPLAINED_PAGE})
    shown = cli.run("explain", site("/"), "-a", f"{argument}={STORED / file}.joblib").stdout
    page, links = scores_in((STORED / f"{argument}.txt").read_text())
    new_page, new_links = scores_in(shown)
    if argument == "page_clf":  # it holds no link model, so links start from today's weights
        # Two links are about birds, and the others' order varies with the site's port.
        assert (new_page, [u for _, u in new_links[:2]]) == (page, [u for _, u in links[:2]])
    else:
        assert (new_page, new_links) == (page, links)
    assert len(links) == 6


def test_an_output_folder_is_reported_on(stored):
    shown = stored.run("response_stat", "out/worker-1.log.jl", "-o", "report.html").stdout
    relevant = json.loads((STORED / "stats.json").read_text())["relevant"]
    assert re.search(rf"127\.0\.99\.1 +{relevant} +15\b", shown), shown
    assert "127.0.99.1" in (stored.folder / "report.html").read_text()
