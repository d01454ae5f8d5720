"""One crawl to Markdown through the command, Python, HTTP and MCP; and a refresh of it.

The sites are copies of a manual. CPU time counts Redis and every child process.
"""

import argparse
import asyncio
import json
import resource
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import redis

import dd_crawler
from benchmarks import sites
from benchmarks.crawlers import settings
from benchmarks.nginx import serve
from benchmarks.processes import Process, free_port, redis_server

_COMMAND = (sys.executable, "-m", "dd_crawler")
_MOST_PAGES = 10**6


@dataclass(frozen=True)
class Job:
    seeds: list[str]
    folder: Path
    settings: dict[str, Any]

    def run(self, *arguments: str) -> None:
        command = [*_COMMAND, *arguments, *settings(**self.settings)]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    @property
    def serving(self) -> list[str]:
        limits = {"API_MAX_PAGES": _MOST_PAGES, "API_CRAWLS_FOLDER": self.folder / "crawls"}
        return settings(**self.settings, **limits, ALLOWED_NETWORKS="127.0.1.0/24")

    def log_lines(self, outcome: str) -> int:
        logs = (path.read_text() for path in self.folder.glob("out/*.log.jl"))
        return sum(log.count(f'"outcome":"{outcome}"') for log in logs)


def run(job: Job) -> int:
    job.run("run", *job.seeds)
    return job.log_lines("success")


def export(job: Job) -> int:
    job.run("export", "out", "--all", "-o", "corpus.jsonl")
    return (job.folder / "corpus.jsonl").read_bytes().count(b"\n")


def refresh(job: Job) -> int:
    job.run("run", "--refresh")
    return job.log_lines("not_modified")


def from_python(job: Job) -> int:
    pages = dd_crawler.crawl(job.seeds, settings=job.settings)
    return sum(page.markdown is not None for page in pages)


async def _count_documents(ask: Callable[..., Awaitable[Any]], crawl: str) -> int:
    count, answer = 0, {"cursor": "", "is_done": False}
    while not answer["is_done"]:
        answer = await ask(crawl=crawl, cursor=answer["cursor"], limit=100)
        count += len(answer["documents"])
        await asyncio.sleep(0 if answer["documents"] else 0.2)
    return count


def over_http(job: Job) -> int:
    port, opener = free_port(), build_opener(ProxyHandler({}))

    def ask(path: str, body: object = None) -> Any:
        data = json.dumps(body).encode() if body else None
        with opener.open(f"http://127.0.0.1:{port}{path}", data) as reply:
            return json.load(reply)

    async def documents(**query: object) -> Any:
        return ask(f"/documents?{urlencode(query)}")

    with Process([*_COMMAND, "serve", "--port", port, *job.serving], job.folder / "log") as server:
        server.wait_for_port("127.0.0.1", port)
        name = ask("/crawls", {"urls": job.seeds, "max_pages": _MOST_PAGES})["crawl"]
        return asyncio.run(_count_documents(documents, name))


def over_mcp(job: Job) -> int:
    from mcp import Client, StdioServerParameters

    async def session() -> int:
        arguments = [*_COMMAND[1:], "mcp", "--folder", str(job.folder), *job.serving]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:

            async def documents(**given: object) -> Any:
                return (await client.call_tool("get_documents", given)).structured_content

            given = {"urls": job.seeds, "max_pages": _MOST_PAGES}
            started = await client.call_tool("start_crawl", given)
            return await _count_documents(documents, started.structured_content["crawl"])

    return asyncio.run(session())


def _cpu(client: redis.Redis) -> float:
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    theirs = client.info("cpu")
    ours = sum(usage.ru_utime + usage.ru_stime for usage in used)
    return float(ours + theirs["used_cpu_user"] + theirs["used_cpu_sys"])


_STEPS = {step.__name__: step for step in (run, export, refresh, from_python, over_http, over_mcp)}


def measure(options: argparse.Namespace, count: int, folder: Path) -> None:
    with (
        serve(sites.manual(options.manual), folder, sites=count) as web,
        redis_server(folder) as server,
        redis.Redis.from_url(server.url) as client,
    ):
        given = {"REDIS_URL": server.url, "DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 16}
        job = Job([f"{origin}/index.html" for origin in web.origins], folder, given)
        for step in map(_STEPS.__getitem__, options.steps):
            began, used = time.monotonic(), _cpu(client)
            pages = step(job)
            cpu, wall = _cpu(client) - used, time.monotonic() - began
            print(f"| {step.__name__} | {pages:,} | {cpu:.1f} | {wall:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--manual", default="postgresql", help="or python or django")
    parser.add_argument("--steps", nargs="+", choices=_STEPS, default=list(_STEPS))
    given = parser.parse_args()
    print("| work | pages | CPU-s | wall s |\n|---|---|---|---|")
    for size in given.sites:
        with TemporaryDirectory(prefix="dd-benchmark-") as name:
            measure(given, size, Path(name))
