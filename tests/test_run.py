"""`dd-crawler run`, with real workers."""

import gzip
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from scrapy.cmdline import execute
from scrapy.settings import Settings

from dd_crawler.commands.menu import command_line
from tests.support.cli import ROOT, read_lines
from tests.support.servers import wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import page, tree


def worker_pids(redis_server, crawl="dd_crawler"):
    names = redis_server.client.zrange(f"dd:{{{crawl}:0}}:workers", 0, -1)
    return {int(name.split(b"-")[-2]) for name in names}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def runs(cli, folder="out"):
    return read_lines(cli.folder / folder / "runs.jl")


@pytest.fixture(scope="module")
def resumed(tmp_path_factory, shared_redis):
    """A run whose workers are killed, which Ctrl-C stops, and which is then run to its end."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        outside = web.site(tree(3))
        site = web.site(tree(60))
        site.pages["/0"] = page("/1", "/2", "/3", "/4", "/missing", outside("/0"))
        released, held = threading.Event(), site.pages["/3"]
        site.pages["/3"] = lambda hit: released.wait(120) and held
        other = web.site({"/a,b": page()})
        (cli.folder / "seeds.csv").write_text(f'name,url\nOther,"{other("/a,b")}"\n')
        command = ("run", site("/0"), "seeds.csv", "--workers", 2, "--print-urls")
        settings = {"LEASE_TIMEOUT": 600, "PROGRESS_INTERVAL": 0.01, "MY_API_KEY": "hunter2"}

        first = cli.start(*command, **settings)
        wait_until(lambda: len(worker_pids(shared_redis)) == 2 and site("/2") in first.stdout)
        wait_until(lambda: "/3" in site.paths)
        pids = worker_pids(shared_redis)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        # Long before LEASE_TIMEOUT, as the run knows that they are dead.
        wait_until(
            lambda: site.paths.count("/3") == 2 and len(worker_pids(shared_redis) - pids) == 2
        )
        pids = worker_pids(shared_redis)
        first.popen.send_signal(signal.SIGINT)
        first.wait(130)
        left_running = list(filter(is_running, pids))

        released.set()
        second = cli.run(*command, **settings)
        (packed := cli.folder / "packed").mkdir()
        for log in cli.folder.glob("out/*.log.jl"):
            (packed / f"{log.name}.gz").write_bytes(gzip.compress(log.read_bytes()))
        fates = [
            cli.run("fate", site("/missing"), "--json", *logs) for logs in ((), ("--logs", packed))
        ]
    return SimpleNamespace(
        cli=cli,
        site=site,
        outside=outside,
        first=first,
        second=second,
        left_running=left_running,
        expected={site(path) for path in site.pages} | {other("/a,b")},
        fates=[json.loads(fate.stdout) for fate in fates],
    )


def test_dead_workers_and_ctrl_c_lose_no_page(resumed):
    assert set(resumed.cli.urls()) == resumed.expected


def test_a_dead_worker_is_reported(resumed):
    assert "Worker 2 died (Killed" in resumed.first.stderr


def test_ctrl_c_ends_the_workers_and_says_how_to_resume(resumed):
    assert resumed.left_running == []
    assert "the same command resumes" in resumed.first.stderr


def test_progress_is_plain_text_without_a_terminal(resumed):
    assert "pages/s, " in resumed.first.stderr
    assert "\x1b" not in resumed.first.stderr


def test_a_run_keeps_to_its_seeds_sites(resumed):
    assert resumed.outside.hits == []


def test_each_url_is_printed_with_its_number_and_depth(resumed):
    printed = resumed.first.stdout + resumed.second.stdout
    listed = [line.split("\t") for line in printed.splitlines()]
    assert {url for _, _, url in listed} == resumed.expected
    assert {url: depth for _, depth, url in listed}[resumed.site("/59")] == "3"
    assert (listed[0][0], listed[-1][0]) == ("1", "61")


@pytest.mark.parametrize(
    "said",
    ["Resuming crawl", "Largest sites", "Ended with 1 URL missing", "1 URL failed (1 http_404)"],
)
def test_a_resumed_run_gives_its_summary(resumed, said):
    assert said in resumed.second.stderr


def test_the_folder_has_a_report_and_each_workers_items(resumed):
    assert resumed.site.host in (resumed.cli.folder / "out/report.html").read_text()
    assert len(list(resumed.cli.folder.glob("out/worker-[12]_items.jl.gz"))) == 2


def test_each_run_is_recorded_with_its_parent_and_without_secrets(resumed):
    earlier, later = runs(resumed.cli)
    assert (earlier["parent"], later["parent"]) == (None, earlier["id"])
    assert later["settings"]["LEASE_TIMEOUT"] == "600"
    assert later["settings"]["REDIS_URL"] == later["settings"]["MY_API_KEY"] == "***"


def test_fate_reads_a_runs_logs_plain_or_gzipped(resumed):
    fate, from_gzipped = resumed.fates
    assert (fate["state"], fate["reason"], fate["status"]) == ("failed", "http_404", 404)
    assert from_gzipped == fate


def test_a_folder_holds_one_crawl(cli, web, redis_server):
    site = web.site(tree(30))
    first = cli.run("run", site("/0"), "--max-pages", 3, "--deny", "/4$", "--text", "--warc")
    assert "no setting" not in first.stderr
    assert "Reached 3 pages" in first.stdout
    assert [("text" in item) for item in cli.items()] == [True] * 3
    assert (cli.folder / "out/worker-1.warc.gz").stat().st_size
    assert "no topic" in cli.start("run", site("/0"), "--keywords", "solar").error()

    second = cli.run("run", site("/0"), "--depth", 1, "-o", "two: b", "-L", "info", MAX_PAGE=1)
    assert "did you mean MAX_PAGES?" in second.stderr
    assert runs(cli, "two: b")[0]["crawl"] == "dd_crawler-2"
    assert len(read_lines(cli.folder / "two: b/worker-1_items.jl.gz")) == 5
    assert site.paths.count("/4") == 1
    assert "reset dd_crawler-2" in cli.run("run", "-o", "two: b").stdout

    redis_server.client.flushall()
    assert "Starting over" in cli.run("run", site("/0"), "--max-pages", 1).stderr
    assert len(cli.items()) == 1
    [earlier] = cli.folder.glob("out/earlier-*/worker-1_items.jl.gz")
    assert len(read_lines(earlier)) == 3


def test_commands_steer_a_live_crawl_whose_workers_end_with_the_run(cli, web, redis_server):
    def endless(hit):
        n = hit.path.rpartition("/")[2]
        return page(f"/a/{n}1", f"/b/{n}2") if n.isdigit() else None

    first, second = web.site(endless), web.site(endless)
    run = cli.start("run", first("/1"), "--workers", 2, "--max-pages", 20_000, "--delay", 0.1)
    wait_until(lambda: len(worker_pids(redis_server)) == 2)
    cli.run("pause")
    wait_until(lambda: "is paused" in run.stderr)
    wait_until(lambda: not int(redis_server.client.hget("dd:{dd_crawler:0}:state", "leased") or 0))
    asked = len(first.hits)
    cli.run("ban", "dd_crawler", first.host, second("/b/"))
    added = cli.run("add_seeds", second("/1"), second("/b/1"), first("/9"))
    assert "1 queued, 0 known already, 2 refused (banned)" in added.stdout
    assert second.hits == []
    cli.run("resume")
    wait_until(lambda: len(second.paths) > 3)

    pids = worker_pids(redis_server)
    run.popen.kill()
    wait_until(lambda: not any(map(is_running, pids)))
    assert worker_pids(redis_server) == set()  # they left in good order
    assert len(first.hits) == asked
    assert not [path for path in second.paths if path.startswith("/b/")]
    assert "banned" in cli.run("fate", second("/b/1")).stdout


def test_a_terminal_gets_a_bar_and_a_closed_pipe_stops_the_run(cli, web, redis_server):
    site = web.site(tree(2000))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "dd_crawler", "run", site("/0"), "--print-urls"]
    command += ["--delay", "0.05", "-s", f"REDIS_URL={redis_server.url}"]
    env = {"PYTHONPATH": str(ROOT), "TERM": "xterm", "PYTHONUTF8": "1"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(command, cwd=cli.folder, env=env, **pipes) as run:
        try:
            assert run.stdout.readline().decode() == f"1\t0\t{site('/0')}\n"
            run.stdout.close()
            screen = b""
            while run.poll() is None or select.select([ours], [], [], 0)[0]:
                screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""
        finally:
            run.kill()
            os.close(ours)
            os.close(theirs)
    assert run.returncode == 0
    for shown in ("━", "pages/s", "queued, 0 failed", "the same command resumes"):
        assert shown in screen.decode()
    assert b"Traceback" not in screen


def test_a_worker_s_error_is_the_run_s_and_a_false_start_leaves_no_trace(cli, web, redis_server):
    site = web.site({})
    error = cli.start("run", site("/"), "-w", 3, "-a", "colour=red").error()
    assert error.startswith("Error: Spider dd_crawler has no argument 'colour'")
    assert site.hits == redis_server.client.keys() == []
    failed = cli.start("run", site("/")).wait(1)
    assert "http_404" in failed.stderr
    assert "No page could be crawled" in failed.stderr
    site.pages["/"] = page()
    cli.run("run", site("/"))
    assert cli.outcomes() == {site("/"): ("success", None)}
    assert runs(cli)[0]["crawl"] == "dd_crawler"


def test_a_focused_crawl_is_not_continued_without_its_topic(cli, web):
    site = web.site(tree(9))
    cli.run("run", site("/0"), "--keywords", "solar", "--max-pages", 2)
    assert "has a topic" in cli.start("run", "--name", "deepdeep", "-o", "other").error()
    assert "Reached 2 pages" in cli.run("run").stdout
    assert runs(cli)[-1]["topic"] == {"keywords": "solar"}


def test_the_menu_has_every_command_and_each_has_its_usage(capsys):
    with pytest.raises(SystemExit):
        command_line(["--help"])
    listed = re.findall(r"^  (\w+)  +\w", capsys.readouterr().out, re.MULTILINE)
    modules = (ROOT / "dd_crawler/commands").glob("*.py")
    ours = {path.stem for path in modules if "\nclass Command(" in path.read_text()}
    assert (listed[0], {*listed, "response_stats"}) == ("run", ours)
    for name in listed:
        with pytest.raises(SystemExit):
            type_in(f"help {name}")
        assert f"  dd-crawler {name} " in capsys.readouterr().out


def type_in(typed):
    settings = Settings()
    settings.setmodule("dd_crawler.settings", "project")
    execute(["dd-crawler", *command_line(typed.split())], settings)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("run", "no seeds"),
        ("run seeds.txt", "Cannot read the seed file seeds.txt"),
        ("run ftp://SITE", "not an http(s) URL"),
        ("run http://SITE --max-pages lots", "MAX_PAGES cannot be 'lots'"),
        ("run http://SITE --workers 0", "--workers cannot be 0"),
        ("run http://SITE --workers two", "invalid int value"),
        ("run http://SITE --depth 0", "--depth cannot be 0"),
        ("run http://SITE --deny (", "DENY_URLS"),
        ("run http://SITE --colour red", "no option --colour"),
        ("run http://SITE -o items.jl", "names a folder"),
        ("run http://SITE -o /dev/null/out", "Cannot use /dev/null/out"),
        ("run http://SITE --max_pages=5", "no option --max_pages: did you mean --max-pages?"),
        ("run http://SITE -L loud", "-L cannot be LOUD"),
        ("add-seeds", "did you mean add_seeds?"),
        ("http://SITE", "put `run` before it"),
        ("pause -x", "no option -x"),
        ("ban --pattern -- --print", "There is no crawl in"),
        ("serve --port x", "invalid int value"),
        ("reset", "Name the crawl"),
        ("queue_stats", "There is no crawl in"),
        ("pause", "There is no crawl"),
        ("ban deepdeep a.com", "no crawl named 'deepdeep'"),
        ("pause solar", "which has none"),
        ("serve --host 0.0.0.0 --port 0", "needs a token"),
        ("serve --token short --port 0", "8 or more"),
        ("serve 8080", "--port N"),
    ],
)
def test_bad_input_gets_one_line(typed, cause, tmp_path, monkeypatch, capsys, redis_server, web):
    site = web.site({})
    typed = typed.replace("SITE", f"{site.host}:{site.port}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DD_CRAWLER_TOKEN", raising=False)
    command, _, rest = typed.partition(" ")
    with pytest.raises(SystemExit) as stop:
        type_in(f"{command} -s REDIS_URL={redis_server.url} {rest}")
    [line] = (capsys.readouterr().err or stop.value.code).splitlines()
    assert stop.value.code
    assert line.startswith("Error: ")
    assert cause in line
    assert site.hits == []
