"""A crawl keeps its settings from run to run, and on each worker, until one is changed."""

import json
import os
import re
import resource
import signal
from contextlib import closing
from types import SimpleNamespace

import pytest

from dd_crawler.options.persistence import NEEDED, declarations, is_followed
from dd_crawler.runner.history import HIDDEN, last_run, without_secrets
from tests.support.cli import Cli, read_lines
from tests.support.servers import wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import page, tree

REDACTS = "def process_item(item):\n    return item | {'raw_content': 'redacted'}\n"
AGENT = "Bot (+http://a.test; me@a.test)"
STATE = "dd:{dd_crawler:0}:state"


def agents(site):
    return {hit.headers["User-Agent"] for hit in site.hits}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, shared_redis):
    """Three runs of one crawl: settings are given, then left out, and then lifted."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        outside = web.site(tree(2))
        site = web.site(tree(12))
        site.pages["/1"] = page("/private", *(f"/{n}" for n in range(12)), outside("/0"))
        site.pages["/private"] = page()
        (cli.folder / "redact.py").write_text(REDACTS)
        flags = ("--max-pages", 1, "--deny", "/private", "--scope", "web", "--text", "--warc")
        warc = cli.folder / "out/worker-1.warc.gz"

        def after(run):
            size = warc.stat().st_size
            return SimpleNamespace(
                said=run.stderr, items=cli.items(), warc=size, agents=agents(site)
            )

        # On the private Redis of the first working folder.
        (cli.folder / "elsewhere").mkdir()
        with closing(Cli(cli.folder)) as here, closing(Cli(cli.folder / "elsewhere")) as elsewhere:
            settings = {
                "PIPELINE_FILE": "redact.py",
                "USER_AGENT": AGENT,
                "ALLOWED_NETWORKS": "127.0.0.0/8",
            }
            given = after(here.run("run", site("/0"), *flags, "--delay", 0.01, **settings))
            kept = after(elsewhere.run("run", site("/0"), "--max-pages", 8, "-o", "../out"))
            lifts = (
                "--max-pages",
                0,
                "--no-text",
                "--no-warc",
                "--unset",
                "PIPELINE_FILE,user_agent",
            )
            lifted = after(here.run("run", *lifts))
    return SimpleNamespace(site=site, outside=outside, given=given, kept=kept, lifted=lifted)


def test_a_run_says_what_it_changed_and_what_it_kept(runs):
    assert "Changed: MAX_PAGES from 1 to 8\n" in runs.kept.said
    assert re.search(r"Kept: .*DENY_URLS.*DOMAIN_LIMIT=0, DOWNLOAD_DELAY=0.01", runs.kept.said)
    assert f"USER_AGENT from '{AGENT}' to the default" in runs.lifted.said


def test_the_pipeline_and_the_text_are_kept_until_they_are_lifted(runs):
    kept, later = runs.kept.items, runs.lifted.items[8:]
    assert [(item["raw_content"], "text" in item) for item in kept] == [("redacted", True)] * 8
    assert len(later) == 6
    assert not any("text" in item or item["raw_content"] == "redacted" for item in later)


def test_the_archive_is_kept_until_it_is_lifted(runs):
    assert runs.given.warc < runs.kept.warc == runs.lifted.warc


def test_the_user_agent_is_kept_until_it_is_lifted(runs):
    assert runs.kept.agents == {AGENT}
    assert len(runs.lifted.agents) == 2


def test_the_scope_outlasts_the_lifting_of_other_settings(runs):
    assert "/private" not in runs.site.paths
    assert "/0" in runs.outside.paths


def test_workers_keep_the_settings_and_stop_without_the_pipeline(cli, web, redis_server):
    site = web.site(tree(12))
    (cli.folder / "redact.py").write_text(REDACTS)
    given = {"DENY_URLS": "/2$", "USER_AGENT": "Bot", "ITEM_TEXT": 1, "PIPELINE_FILE": "redact.py"}
    cli.crawl([site("/0")], MAX_PAGES=1, **given)
    stored = redis_server.client.hget(STATE, "settings")
    for lacking in (cli.worker(MAX_PAGES=9), cli.start("run", "--name", "dd_crawler", "-o", "b")):
        assert "PIPELINE_FILE=... (it was 'redact.py')" in lacking.error()
    assert redis_server.client.hget(STATE, "settings") == stored

    said = cli.crawl([site("/0")], MAX_PAGES=4, PIPELINE_FILE="redact.py").stderr
    assert "Changed: MAX_PAGES from 1 to 4\n" in said
    assert [item["raw_content"] for item in cli.items()] == ["redacted"] * 4
    cli.crawl(UNSET="MAX_PAGES,PIPELINE_FILE")
    assert len(cli.items()) > 4
    assert all("text" in item for item in cli.items())
    assert agents(site) == {"Bot"}
    assert "/2" not in site.paths


def test_a_run_that_is_refused_changes_nothing(cli, web):
    site = web.site(tree(9))
    (cli.folder / "redact.py").write_text(REDACTS)
    cli.run("run", site("/0"), "--max-pages", 1, PIPELINE_FILE="redact.py")
    assert "typo.py" in cli.start("run", "--max-pages", 0, PIPELINE_FILE="typo.py").error()
    assert "did you mean MAX_PAGES?" in cli.start("run", "--unset", "max-page").error()
    said = cli.run("run", "--max-pages", 2).stderr
    assert "Changed: MAX_PAGES from 1 to 2\n" in said
    assert [item["raw_content"] for item in cli.items()] == ["redacted"] * 2


def test_a_secret_is_asked_for_and_never_stored(cli, web, redis_server):
    site = web.site(tree(9))
    (headers := cli.folder / "headers.txt").write_text("X-Key: hunter2")
    secrets = {"CAPSOLVER_KEY": "hunter2", "MY_TOKEN": "hunter2"}
    cli.run("run", site("/0"), "--max-pages", 1, HEADERS_FILE="headers.txt", **secrets)
    assert "-s CAPSOLVER_KEY=... -s MY_TOKEN=... again" in cli.start("run").error()
    headers.unlink()
    assert "headers.txt, which has gone" in cli.start("run", **secrets).error()
    assert "UNSET=HEADERS_FILE,CAPSOLVER_KEY" in cli.worker().error()
    assert b"hunter2" not in redis_server.client.hget(STATE, "settings")
    assert "hunter2" not in (cli.folder / "out/runs.jl").read_text()
    assert len(cli.items()) == 1


def test_a_crawl_that_had_a_proxy_does_not_go_on_without(cli, web):
    site = web.site(tree(3))
    proxy = {"https_proxy": f"http://{site.host}:{site.port}"}  # which an http site does not use
    cli.run("run", site("/0"), "--max-pages", 1, env=proxy)
    assert "its proxy" in cli.start("run", "--max-pages", 0).error()
    cli.run("run", "--max-pages", 0, HTTPPROXY_ENABLED=0)
    assert len(cli.items()) == 3


def test_redis_chooses_no_code_and_no_path(cli, web, redis_server):
    site = web.site(tree(3))
    cli.run("run", site("/0"), "--max-pages", 1)
    (cli.folder / "planted.py").write_text("open('ran', 'w')\nprocess_item = dict\n")
    planted = {"PIPELINE_FILE": "planted.py", "ITEM_PIPELINES": {"planted.Pipeline": 1}}
    planted |= dict.fromkeys(("WARC_FILE", "QUEUE_SCORES_LOG", "FILES_STORE"), "written")
    redis_server.client.hset(STATE, "settings", json.dumps(planted))
    cli.run("run")
    assert len(cli.items()) == 3
    assert not [*cli.folder.glob("ran"), *cli.folder.glob("written*")]


def test_a_servers_limits_on_its_callers_are_no_settings_of_a_crawl():
    assert not [name for name in declarations() if name.startswith("API_") and is_followed(name)]


def test_no_setting_that_names_a_file_or_a_server_is_taken_from_redis():
    risky = re.compile(r"_(FILE|FOLDER|BIN|STORE|SCORES_LOG|URL|HOST|ADDR|KEY|PROXY|SANDBOX)$")
    assert not [name for name in declarations() if risky.search(name) and is_followed(name)]
    assert not any(map(is_followed, NEEDED))
    shown = without_secrets(
        {"DEFAULT_REQUEST_HEADERS": "{}", "FILES_STORE": "s3://a:b@c", "CLOSESPIDER_TIMEOUT": "5"}
    )
    assert list(shown.values()) == [HIDDEN, HIDDEN, "5"]


def test_the_runs_of_format_1_add_up(tmp_path):
    line = {"format": 1, "id": "a", "crawl": "c", "crawl_id": "i", "topic": {}, "arguments": []}
    line |= {"redis": f"{tmp_path}/.dd-crawler/redis.sock", "seeds": ["s"], "warc": False}
    first = {"DEPTH_LIMIT": "2", "PIPELINE_FILE": "p.py", "USER_AGENT": "a (http://***@b)"}
    lines = [
        line | {"settings": first, "warc": True},
        line | {"settings": {"DENY_URLS": "x", "HTTP_PROXY": "***"}},
        line | {"settings": {"MAX_PAGES": "9"}, "seeds": []},
    ]
    (tmp_path / "runs.jl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    run = last_run(tmp_path)
    assert (run.home, run.writes_warc) == (tmp_path, True)
    assert run.settings == {
        "PIPELINE_FILE": str(tmp_path / "p.py"),
        "USER_AGENT": HIDDEN,
        "DENY_URLS": "x",
        "HTTP_PROXY": HIDDEN,
        "MAX_PAGES": "9",
    }


NOISY = """
import logging, os, signal
class Noisy:
    def process_item(self, item):
        print("Error: not ours", flush=True)
        logging.warning("Mind the gap")
        if not os.path.exists("killed"):
            open("killed", "w")
            os.kill(os.getpid(), signal.SIGKILL)
        return item | {"seen": True}
"""


def test_a_run_takes_dict_settings_and_does_not_read_its_workers_logs(cli, web):
    site = web.site(tree(3))
    (cli.folder / "noisy.py").write_text(NOISY)
    settings = {"ITEM_PIPELINES": '{"noisy.Noisy": 500}', "LOG_FORMAT": "%(message)s"}
    said = cli.run("run", site("/0"), "--max-pages", 1, **settings).stderr
    assert "Worker 1 died (Killed" in said
    assert said.count("Mind the gap") == 1
    assert "not ours" not in said
    cli.run("run", "--max-pages", 0)
    assert [item["seen"] for item in cli.items()] == [True] * 3


@pytest.mark.parametrize(
    ("value", "cause"),
    [('{"a.B": 500}', "Cannot load a.B of ITEM_PIPELINES"), ("[1]", "takes a JSON object")],
)
def test_a_bad_dict_setting_gets_one_line(cli, web, value, cause):
    assert cause in cli.start("run", web.site({})("/"), ITEM_PIPELINES=value).error()


def test_a_full_disk_is_named_though_no_log_can_say_so(cli, web):
    site = web.site(tree(3))
    (out := cli.folder / "out").mkdir()
    for name in ("worker-1.log", "worker-1.warc.gz"):
        (out / name).symlink_to("/dev/full")
    failed = cli.start("run", site("/0"), "--warc").wait(1)
    assert "No space left on device" in failed.stderr.splitlines()[-1]
    assert "restarting" not in failed.stderr


def test_a_worker_that_dies_where_nothing_can_be_written_is_not_restarted(cli, web):
    (cli.folder / "dies.py").write_text("import os\nos._exit(3)\n")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
    run = cli.start("run", web.site({})("/"), popen=limit, PIPELINE_FILE="dies.py")
    assert "Cannot write to the disk of out" in run.error()


def test_a_folder_has_one_run_at_a_time(cli, web):
    site = web.site(tree(9))
    both = [cli.start("run", site("/0"), "--delay", 60) for _ in range(2)]
    wait_until(lambda: any(run.popen.poll() is not None for run in both))
    refused, working = sorted(both, key=lambda run: run.popen.poll() is None)
    assert "Another run is at work in out" in refused.error()
    wait_until(lambda: site.hits)
    os.kill(working.popen.pid, signal.SIGINT)
    working.wait(130)
    assert len(read_lines(cli.folder / "out/runs.jl")) == 1
