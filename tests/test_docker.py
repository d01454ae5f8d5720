"""No Docker engine is needed: Compose checks its file, and the entrypoint runs as processes."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import joblib
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.support.cli import ROOT, Cli, read_lines
from tests.support.programs import program
from tests.support.servers import wait_until
from tests.support.web import page


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "*"]
    done = subprocess.run(
        [*command, "config", "--format", "json"],
        cwd=ROOT,
        env={"HOME": str(tmp_path_factory.mktemp("home"))},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture
def container(compose, tmp_path, redis_server):
    """Starts the entrypoint with the variables that Compose gives the `crawler` service."""
    cli = Cli(tmp_path)
    variables = compose["services"]["crawler"]["environment"] | {
        "REDIS_URL": redis_server.url,
        "DD_CRAWLER_KEY_FILE": str(tmp_path / "key"),
        "DD_ARGS": "-s DOWNLOAD_DELAY=0 -s 'CDR_TEAM=the team' -s CONCURRENT_REQUESTS=1",
    }

    def start(hostname, *arguments, **changed):
        env = variables | {"HOSTNAME": hostname} | changed
        return cli.start(*arguments, program=[ROOT / "docker/entrypoint.py"], env=env)

    yield start
    cli.close()


def test_the_compose_file(compose):
    services = compose["services"]
    crawler, redis, dashboard = services["crawler"], services["redis"], services["dashboard"]
    assert {name: service.get("profiles") for name, service in services.items()} == {
        **dict.fromkeys(("crawler", "redis", "prepare")),
        "dashboard": ["dashboard"],
        "tor": ["tor"],
    }
    assert [name for name, service in services.items() if "ports" in service] == ["dashboard"]
    assert [port["host_ip"] for port in dashboard["ports"]] == ["127.0.0.1"]
    assert "--appendonly yes" in " ".join(redis["command"])
    assert [(v["type"], v["target"]) for v in redis["volumes"]] == [("volume", "/data")]
    assert crawler["depends_on"]["redis"]["condition"] == "service_healthy"
    assert (crawler["user"], crawler["restart"]) == ("1000:1000", "on-failure")
    assert not crawler.keys() & {"container_name", "hostname"}  # either would break scaling
    shared = [volume["target"] for volume in crawler["volumes"] if volume["type"] == "volume"]
    assert crawler["environment"]["DD_CRAWLER_KEY_FILE"].rpartition("/")[0] in shared


def test_the_build_context_has_what_the_dockerfile_copies(compose):
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines() if line]
    copied = {w for line in lines if line[0] == "COPY" and "--" not in line[1] for w in line[1:-1]}
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}
    assert copied == let_in
    assert all((ROOT / path).exists() for path in copied)
    targets = {line[-1] for line in lines if line[0] == "FROM"}
    assert {compose["services"]["crawler"]["build"]["target"], "chromium"} <= targets


def test_workers_scale_up_stop_gracefully_and_stay_finished(container, tmp_path, web):
    released = []

    def more(hit):
        """Each site is a chain of pages, which ends once the test has seen every worker work."""
        return (
            page() if released or hit.path == "/robots.txt" else page(f"/{int(hit.path[1:]) + 1}")
        )

    sites = [web.site(more) for _ in range(6)]
    (tmp_path / "seeds.txt").write_text("\n".join(site("/0") for site in sites))
    out, workers = tmp_path / "out", {}
    for name in ("a", "b", "c"):
        workers[name] = container(name, "-s", "TRAP_PAGES=0", "-s", "DOWNLOAD_DELAY=0.1")
    for log in [out / f"{name}.log.jl" for name in workers]:
        wait_until(lambda log=log: log.exists() and log.stat().st_size)
    workers["a"].popen.send_signal(signal.SIGTERM)
    workers["a"].wait()
    released.append(True)
    for worker in workers.values():
        worker.wait()

    kinds = ("_items.jl.gz", ".log", ".log.jl")
    assert {path.name for path in out.iterdir()} == {n + kind for n in workers for kind in kinds}
    assert "Stopped; the same command resumes" in (out / "a.log").read_text()
    items = [item for path in out.glob("*.gz") for item in read_lines(path)]
    fetched = {site(path) for site in sites for path in site.paths}
    assert sorted(item["url"] for item in items) == sorted(fetched)
    assert {item["team"] for item in items} == {"the team"}

    hits = sum(len(site.hits) for site in sites)
    late, stats = container("late"), container("x", "queue_stats", "-o", "stats.json")
    late.wait(status=0)
    assert "already finished" in (out / "late.log").read_text()
    assert sum(len(site.hits) for site in sites) == hits
    stats.wait()
    assert json.loads((tmp_path / "stats.json").read_text())["items"] == len(items)


def test_a_model_in_the_folder_makes_the_crawl_focused(container, tmp_path, web):
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(["cars", "solar"], [0, 1])
    joblib.dump(model, tmp_path / "page_clf.joblib")
    (tmp_path / "seeds.txt").write_text(web.site({"/": page(text="solar")})("/"))
    container("a").wait()
    [item] = read_lines(tmp_path / "out/a_items.jl.gz")
    assert item["metadata"]["page_score"] == pytest.approx(2 / 3)

    (tmp_path / "Q.joblib").write_text("no model")
    assert "Q.joblib" in container("b").error()


def test_the_dashboard_needs_its_token_and_starts_before_the_crawl(compose, container):
    service = compose["services"]["dashboard"]
    assert service["environment"]["DD_CRAWLER_TOKEN"] == ""
    on_loopback = ["--host", "127.0.0.1", "--port", "0"]
    server = container(
        "a", *service["command"], *on_loopback, DD_CRAWLER_TOKEN="a-long-secret-token"
    )
    port = int(wait_until(lambda: re.search(r"127\.0\.0\.1:(\d+)", server.stdout))[1])
    for token, status in [("wrong", 401), ("a-long-secret-token", 200)]:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
            assert connection.getresponse().status == status


@pytest.mark.parametrize("allowed", [True, False])
def test_the_sandbox_is_off_only_where_it_cannot_work(tmp_path, monkeypatch, capsys, allowed):
    (tmp_path / "unshare").symlink_to(shutil.which(str(allowed).lower()))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DD_BROWSER_SANDBOX", "auto")
    settings = runpy.run_path(str(ROOT / "docker/entrypoint.py"))["shared_settings"]()
    assert f"--set=BROWSER_SANDBOX={allowed}" in settings
    assert ("no sandbox" in capsys.readouterr().err) is not allowed


def test_bad_input_gets_one_line(container):
    assert "seeds.txt" in container("a").error()
    assert "DD_ARGS" in container("b", DD_ARGS="-s 'X=1").error()


@pytest.mark.parametrize(
    ("script", "command"), [("queue_stats", "queue_stats"), ("response_stats", "response_stat out")]
)
def test_the_scripts_run_their_command_in_a_container(tmp_path, script, command):
    (tmp_path / "docker").symlink_to(shutil.which("echo"))
    said = subprocess.check_output(
        [sys.executable, ROOT / f"docker/{script}.py", "-o", "out/x"], env={"PATH": str(tmp_path)}
    )
    assert said.decode() == f"compose run --rm crawler {command} -o out/x\n"
