"""`--topic` through the command, with the real embedding model."""

import socket

import pytest

from dd_crawler.focus.model.embedder import Embedder
from tests.support.topical import harvest, magazine, prose
from tests.test_focused_crawl import LARGE, crawl, scores, urls

TOPIC = "ornithology: the lives of avian species"  # no page has any of its long words


@pytest.fixture(scope="module", autouse=True)
def downloaded():
    Embedder.load()


def test_a_sentence_focuses_a_run_and_a_worker_that_joins_needs_no_arguments(cli, web):
    site = web.site(magazine(LARGE))
    options = "--topic", TOPIC, "--not-topic", "cooking", "--max-pages", 15, "--name", "deepdeep"
    cli.run("run", site("/1"), *options, "-o", "first", CONCURRENT_REQUESTS=1)
    _, later = crawl(cli, (), MAX_PAGES=30)
    assert harvest(urls(later)) > 0.7
    assert sum((s >= 0.5) == harvest([url]) for url, s in scores(later).items()) >= 14


def test_explain_shows_the_similarity(cli, web):
    site = web.site({"/": prose("birds")})
    shown = cli.run("explain", site("/"), "--topic", TOPIC).stdout
    assert ": relevant" in shown
    assert "similarity to the topic: 0." in shown


def test_with_no_model_and_no_network_the_error_is_one_line(cli, web, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": hub}
        worker = cli.start("crawl", "deepdeep", "-a", f"topic={TOPIC}", "-o", "items.jl", env=env)
        assert "set EMBEDDING_MODEL to a folder" in worker.error()


def test_a_downloaded_model_is_used_without_a_request_to_the_hub(cli, web, tmp_path):
    hub, site = web.site({}), web.site({"/": prose("birds")})
    cache = Embedder.load().files[1].parents[3]
    env = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(cache), "HF_ENDPOINT": hub.url}
    cli.run("explain", site("/"), "--topic", TOPIC, env=env)
    assert hub.hits == []


def test_a_keyword_crawl_imports_no_embedding_library(cli, web):
    site = web.site(magazine(12))
    (cli.folder / "seeds.txt").write_text(site("/0"))
    arguments = (
        "crawl",
        "deepdeep",
        "-o",
        "items.jl",
        "-a",
        "seeds=seeds.txt",
        "-a",
        "keywords=bird",
    )
    imported = cli.run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "focus.scorer" in imported
    assert [n for n in ("onnxruntime", "huggingface_hub", "tokenizers") if n in imported] == []


def test_keywords_that_match_nothing_are_named_and_a_sentence_points_to_topic(cli, web):
    site = web.site(magazine(12))
    worker, _ = crawl(cli, [site("/0")], "keywords=bird, fether, how to look after a parrot")
    sentence, typo = [line for line in worker.stderr.splitlines() if "Nothing has matched" in line]
    assert ("parrot" in sentence, "--topic" in sentence) == (True, True)
    assert ('keyword "fether"' in typo, "--topic" in typo) == (True, False)
