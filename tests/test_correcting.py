"""Correcting a crawl through the command: labels, a new topic, widening and the final model."""

import asyncio
import csv
import json
import sys
from types import SimpleNamespace

import joblib
import pytest
from mcp import Client, StdioServerParameters
from pyarrow import parquet

from tests.support.cli import ROOT, Cli
from tests.support.servers import RedisServer, wait_until
from tests.support.topical import BirdCounter, magazine, prose, subject_of
from tests.support.web import Web, page
from tests.test_released import stored  # noqa: F401

BIRDS, CARS = "bird, feather, nest", "engine, wheel, brake"


def subjects(urls):
    return [subject_of(int(url.rpartition("/")[2])) for url in urls]


def exported(cli, *options, **settings):
    """With a Redis that does not exist."""
    done = cli.run("export", "out", "-o", "-", *options, REDIS_URL="unix:///no/redis", **settings)
    return [json.loads(line) for line in done.stdout.splitlines()]


def scores(cli, *options):
    return {row["url"]: row["score"] for row in exported(cli, "--all", *options)}


def shelf(subject, size, *links):
    """A site of pages on one subject, each of which links to the next."""
    pages = {f"/{n}": page(f"/{n + 1}", text=prose(subject, (size, n))) for n in range(size - 1)}
    return pages | {f"/{size - 1}": page(*links, text=prose(subject, size))}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole crawl of three sites, of which two are about birds. Tests undo their labels."""
    folder = tmp_path_factory.mktemp("finished")
    with RedisServer(folder / "redis") as redis, Web() as web:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, GOOD_LINK_SCORE=0)
        large, small = web.site(shelf("birds", 6)), web.site(shelf("birds", 3))
        cars = web.site(shelf("cars", 5))
        try:
            cli.run("run", large("/0"), small("/0"), cars("/0"), "--keywords", BIRDS)
            yield SimpleNamespace(**locals())
        finally:
            cli.close()


def test_export_scores_by_a_label_and_by_its_undoing(finished):
    cli, cars = finished.cli, finished.cars
    before = scores(cli)
    assert cli.run("label", "wanted", cars("/1")).stdout == f"Marked {cars('/1')} wanted\n"
    after = scores(cli)
    assert after[cars("/1")] == 1
    assert after[cars("/2")] > 2 * before[cars("/2")]
    assert "Took the label off" in cli.run("label", "undo", cars("/1")).stdout
    assert scores(cli) == pytest.approx(before, abs=1e-4)


def test_export_ranks_the_sites(finished):
    cli, large, small = finished.cli, finished.large, finished.small
    said = cli.run("export", "out", "--sites", "-o", "sites.csv").stdout
    assert "Wrote 2 sites" in said
    assert "1 with no relevant page" in said
    rows = list(csv.DictReader((cli.folder / "sites.csv").open(encoding="utf-8-sig")))
    assert [(r["site"], r["relevant_pages"]) for r in rows] == [
        (large.host, "6"),
        (small.host, "3"),
    ]

    cli.run("label", "unwanted", "--site", large.host)
    cli.run("export", "out", "--sites", "--all", "-o", "sites.parquet")
    cli.run("label", "undo", "--site", large.host)
    rows = parquet.read_table(cli.folder / "sites.parquet").to_pylist()
    assert [(row["site"], row["weight"] > 0, row["label"]) for row in rows[:2]] == [
        (small.host, True, None),
        (large.host, False, "unwanted"),
    ]


def test_label_lists_one_sites_pages_with_reasons(finished):
    small = finished.small
    said = finished.cli.run("label", "--show", "best", "--site", small.host).stdout
    listed = [line.split()[1] for line in said.splitlines() if "http://" in line]
    assert sorted(listed) == [small(f"/{n}") for n in range(3)]
    assert "Learnt words for: " in said
    assert said.count("      for: ") == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("label", "good", "a.com"), "no crawl and no label"),
        (("label", "wanted", "javascript:x"), "give a page's URL"),
        (("label", "--keywords", ""), "nothing that is wanted"),
        (("export", "--sites", "-o", "folder"), "one file"),
    ],
)
def test_bad_input_gets_one_line(finished, arguments, cause):
    assert cause in finished.cli.start(*arguments).error()


def test_an_mcp_client_lists_labels_and_changes_the_topic(finished):
    url = finished.cars("/3")
    arguments = ["-m", "dd_crawler", "mcp", f"--set=REDIS_URL={finished.redis.url}"]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=ROOT)

    async def session():
        async with Client(server) as client:

            async def call(tool, **given):
                result = await client.call_tool(tool, given)
                assert not result.is_error, result.content
                return result.structured_content

            await call("label", target=url, label="wanted")
            [shown] = (await call("list_pages", view="labelled"))["pages"]
            assert (shown["url"], shown["label"], shown["score"]) == (url, "wanted", 1)
            assert (await call("label", target=url, label="none"))["before"] == "wanted"
            await call("set_topic", keywords=CARS)
            best = (await call("list_pages", view="best", top=5))["pages"]
            assert {shown["site"] for shown in best} == {finished.cars.host}
            await call("set_topic", keywords=BIRDS)

    asyncio.run(session())


def test_running_workers_follow_a_new_topic_and_labels(cli, web):
    site = web.site(magazine(3000), delay=0.03)
    settings = {"CONCURRENT_REQUESTS": 1, "GOOD_LINK_SCORE": 0}
    run = cli.start("run", site("/0"), "--keywords", BIRDS, "-w", 2, **settings)
    wait_until(lambda: len(site.paths) > 30)

    def next_scores():
        start = len(site.paths) + 10  # some were on their way
        wait_until(lambda: len(site.paths) > start + 30)
        return [site(path) for path in site.paths[start : start + 25]]

    cli.run("label", "--keywords", CARS)
    on_cars = next_scores()
    cli.run("label", "unwanted", "--site", site.host)
    unwanted = next_scores()
    run.popen.terminate()
    run.wait(status=None)
    found = {item["url"]: item["metadata"]["page_score"] for item in cli.items()}
    assert subjects(on_cars).count("cars") >= 17
    assert [found[url] >= 0.5 for url in on_cars] == [s == "cars" for s in subjects(on_cars)]
    assert {found[url] for url in unwanted} == {0}


def test_a_label_ranks_a_stopped_crawls_queue_again(cli, web):
    sites = [web.site(magazine(60)) for _ in range(2)]
    cli.run("run", *(site("/0") for site in sites), "--keywords", BIRDS, "--max-pages", 4)

    def best_links():
        return {site: score for site, score, _ in cli.stats("deepdeep")["queues"]}

    before = best_links()
    first = max(before, key=before.get)
    cli.run("label", "unwanted", "--site", first)
    after = best_links()
    assert after[first] < before[first] / 10
    assert max(after, key=after.get) != first


def test_the_sample_has_the_best_page_of_a_crawl_that_is_larger(cli, web):
    pages = {f"/{n}": page(text=prose("cars", n)) for n in range(400)}
    site = web.site(pages | {"/199": page(text=prose("birds"))})
    cli.run("run", *map(site, pages), "--keywords", BIRDS)
    assert f"{site('/199')}\n" in cli.run("label", "--show", "best", "--top", 1).stdout


def test_run_takes_other_keywords_and_the_same_command_keeps_a_correction(cli, web):
    site = web.site(magazine(900))
    cli.run("run", site("/0"), "--keywords", BIRDS, "--max-pages", 30, CONCURRENT_REQUESTS=4)
    command = "run", site("/0"), "--keywords", CARS, "--max-pages", 60
    assert f"it is now the keywords {CARS}" in cli.run(*command, CONCURRENT_REQUESTS=1).stderr
    assert len(site.paths) == len(set(site.paths)) == 60
    assert subjects(site.paths[40:]).count("cars") >= 14
    assert set(subjects(row["url"] for row in exported(cli))) == {"cars"}
    assert "birds" in subjects(row["url"] for row in exported(cli, "--crawl-scores"))

    cli.run("label", "--keywords", BIRDS)
    assert f"last changed, is the keywords {BIRDS}" in cli.run(*command).stderr
    assert set(subjects(row["url"] for row in exported(cli))) == {"birds"}


def test_a_sentence_replaces_the_keywords_of_a_stopped_crawl(cli, web):
    birds, food = web.site(shelf("birds", 4)), web.site(shelf("food", 4))
    cli.run("run", birds("/0"), food("/0"), "--keywords", BIRDS)
    cli.run("run", "--topic", "cooking and baking recipes", "--keywords", "")
    assert (len(birds.paths), len(food.paths)) == (4, 4)
    assert {row["site"] for row in exported(cli)} == {food.host}
    assert food.host in cli.run("label", "--show", "best", "--top", 1).stdout


def test_a_classifiers_scores_come_back_when_a_label_is_undone(cli, web):
    site = web.site(shelf("birds", 4))
    joblib.dump(BirdCounter(), cli.folder / "clf.joblib")
    cli.run("run", site("/0"), "--page-clf", "clf.joblib", "--max-pages", 1)
    cli.run("label", "unwanted", "--site", site.host)
    cli.run("run", "--max-pages", 0)
    cli.run("label", "undo", "--site", site.host)
    assert [item["metadata"]["page_score"] for item in cli.items()][1:] == [0] * 3
    assert len(exported(cli)) == 4


def test_a_crawl_that_is_rebuilt_from_its_folder_keeps_its_labels(cli, web, redis_server):
    site = web.site(shelf("birds", 3))
    cli.run("run", site("/0"), "--keywords", BIRDS)
    redis_server.client.delete(*redis_server.client.keys("*:sample:*"))
    assert "teaches no words" not in cli.run("label", "unwanted", site("/1")).stdout
    redis_server.client.flushall()
    cli.run("run", "--refresh")
    assert scores(cli)[site("/1")] == 0


def test_the_sample_has_no_text_that_a_pipeline_holds_back(cli, web):
    pages = {f"/{name}": page(text=f"bird {name}", title=name) for name in ("kept", "cut", "gone")}
    site = web.site(pages)
    (cli.folder / "pipeline.py").write_text(
        "def process_item(item):\n"
        "    item['raw_content'] = item['raw_content'].replace('cut', '')\n"
        "    return None if 'gone' in item['url'] else item\n"
    )
    cli.run("run", *map(site, pages), "--keywords", "bird", PIPELINE_FILE="pipeline.py")
    said = cli.run("label").stdout
    assert (said.count("kept") > 1, said.count("cut"), said.count("gone")) == (True, 1, 0)


def test_a_released_crawl_takes_a_label_on_a_page_of_its_folder(stored):  # noqa: F811
    url = stored.urls()[0]
    assert stored.run("label", "unwanted", url).stdout == f"Marked {url} unwanted\n"
    assert f"0.00  {url}" in stored.run("label", "--show", "labelled").stdout


def test_a_narrowed_crawl_is_widened_by_a_label_and_by_its_limit(cli, web):
    wanted, other = web.site(shelf("food", 2)), web.site(shelf("cars", 2))
    best = web.site(shelf("birds", 12, wanted("/0"), other("/0")), delay=0.05)
    settings = {"QUEUE_MAX_RELEVANT_DOMAINS": 1, "RESTRICT_DELAY": 0}
    cli.run("run", best("/0"), "--keywords", BIRDS, ALLOWED_NETWORKS="127.0.0.0/8", **settings)
    assert wanted.paths == other.paths == []
    cli.run("label", "wanted", "--site", wanted.host)
    cli.run("run")
    assert (wanted.paths, other.paths) == (["/0", "/1"], [])
    cli.run("run", QUEUE_MAX_RELEVANT_DOMAINS=0)
    assert (len(best.paths), len(wanted.paths), other.paths) == (12, 2, ["/0", "/1"])
