"""What rendering costs. CPU time counts start-up, Redis, and every process of the browser.

mixed     a web with one script-built site in ten: RENDER=auto, rendering all, and Crawlee
manuals   which pages of the PostgreSQL and Python manuals are escalated
memory    the memory of a worker and its browser over many renders
backends  each back end's latency and memory, for the table in browser/capabilities.py
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import sites
from benchmarks.crawlers import settings
from benchmarks.nginx import serve
from benchmarks.processes import Process, redis_server
from dd_crawler.browser.capabilities import BACKENDS, availability, find_chromium
from dd_crawler.browser.options import RenderOptions
from tests.support.apps import WORDS, descendants, vue_app
from tests.support.web import Web

_REAPER = (sys.executable, "-m", "benchmarks.reaper")
_TIMEOUT = 3600


@dataclass
class Run:
    items: list[dict[str, Any]]
    log: list[dict[str, Any]]
    cpu: float
    wall: float
    memory: list[tuple[int, float]] = field(default_factory=list)  # items so far, and megabytes


def _links(size: int) -> dict[str, list[str]]:
    return {
        f"/{n}": [f"/{c}" for c in (0, *range(4 * n + 1, min(size, 4 * n + 5)))]
        for n in range(size)
    }


def _static_site(size: int) -> dict[str, str]:
    """What the Vue application renders, sent as it is."""
    anchors = {
        path: "".join(f'<a href="{a}">{a}</a>' for a in to) for path, to in _links(size).items()
    }
    return {
        path: f"<!DOCTYPE html><article><h1>Story {path}</h1><p>{WORDS}</p>{links}</article>"
        for path, links in anchors.items()
    }


def _megabytes(pid: int) -> float:
    """Of all processes below one. A page that several share counts once (PSS)."""
    total = 0
    for child in descendants(pid):
        with contextlib.suppress(OSError, IndexError):
            total += int(
                Path(f"/proc/{child}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
            )
    return total / 1024


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def crawl(seeds: list[str], *, rival: Path | None = None, **values: object) -> Run:
    with _folder() as folder, redis_server(folder) as redis:
        seed_file, items, log = (folder / name for name in ("seeds.txt", "items.jl", "log.jl"))
        seed_file.write_text("\n".join(seeds))
        values |= {"REDIS_URL": redis.url, "RESPONSE_LOG_FILE": log}
        command: list[object] = [sys.executable, "-m", "dd_crawler", "crawl", "dd_crawler"]
        command += ["-a", f"seeds={seed_file}", "-o", items]
        command += settings(DOMAIN_LIMIT=1, DOWNLOAD_DELAY=0, **values)
        if rival:
            script = Path(__file__).with_name("rivals") / "crawlee_adaptive.py"
            command = [rival, script, seed_file, items, find_chromium(RenderOptions())]
        memory = []
        with Process([*_REAPER, *command], folder / "output.log") as process:
            for _ in range(_TIMEOUT):
                if process.wait(1):
                    break
                done = log.read_bytes().count(b"\n") if log.exists() else 0
                memory.append((done, _megabytes(process.pid)))
        if (usage := process.stop()).status:
            raise SystemExit(process.last_words())
        cpu = usage.cpu + (0 if rival else redis.process.stop().cpu)
        return Run(_lines(items), _lines(log), cpu, usage.wall, memory)


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="dd-benchmark-") as name:
        yield Path(name)


def mixed(options: argparse.Namespace) -> bool:
    size = options.pages or 100
    entrants: dict[str, dict[str, Any]] = {"auto": {}, "browser": {"RENDER": "browser"}}
    entrants |= (
        {"crawlee adaptive": {"rival": options.rivals_python}} if options.rivals_python else {}
    )
    print(f"10 sites of {size} pages, one of them a Vue application.\n")
    print("| crawler | whole pages | CPU-s | pages/CPU-s | auto is | wall s |\n" + "|---" * 6 + "|")
    rates, counts = [], []
    with Web() as web:
        served = [
            web.site(vue_app(_links(size))),
            *(web.site(_static_site(size)) for _ in range(9)),
        ]
        for name, values in entrants.items():
            run = crawl([site("/0") for site in served], **values)
            whole = {
                item["url"] for item in run.items if "<h1>Story" in (item["raw_content"] or "")
            }
            rates.append(len(whole) / run.cpu)
            counts.append(len(whole))
            cells = (
                f"{run.cpu:.1f} | {rates[-1]:.1f} | {rates[0] / rates[-1]:.1f}x | {run.wall:.0f}"
            )
            print(f"| {name} | {len(whole)} | {cells} |", flush=True)
    return counts[:2] == [10 * size] * 2


def manuals(_: argparse.Namespace) -> bool:
    escalated = []
    for name in ("postgresql", "python"):
        with _folder() as folder, serve(sites.manual(name), folder) as web:
            run = crawl([f"{web.origins[0]}/index.html"])
        own = [line["url"] for line in run.log if line["strategy_used"] != "http"]
        print(f"{name}: {len(run.items)} pages, {len(own)} escalated", *own)
        escalated += own
    return all("search" in url for url in escalated)


def memory(options: argparse.Namespace) -> bool:
    size = options.pages or 2000
    with Web() as web:
        run = crawl([web.site(vue_app(_links(size)))("/0")], RENDER="browser")
    print("| renders | median MB | most MB |\n|---|---|---|")
    for start in range(0, size, size // 5):
        end = start + size // 5
        if used := [megabytes for done, megabytes in run.memory if start < done < end]:
            print(f"| {start} to {end} | {statistics.median(used):.0f} | {max(used):.0f} |")
    print(f"\n{len(run.items)} pages, {1000 * run.cpu / size:.0f} ms of CPU each.")
    return len(run.items) == size


def backends(options: argparse.Namespace) -> bool:
    size = options.pages or 50
    print("| back end | median latency, ms | MB, with the worker |\n|---|---|---|")
    for name in (name for name in BACKENDS if availability(name, RenderOptions()).available):
        with Web() as web:
            site = web.site(_static_site(size))
            run = crawl(
                [site("/0")], RENDER=name, CONCURRENT_REQUESTS=1, SCHEDULER_IDLE_BEFORE_CLOSE=2
            )
        latency = 1000 * statistics.median(line["latency"] for line in run.log)
        print(f"| {name} | {latency:.1f} | {max(used for _, used in run.memory):.0f} |", flush=True)
    return True


def main() -> int:
    parts = {part.__name__: part for part in (mixed, manuals, memory, backends)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--pages", type=int, help="pages on each site")
    parser.add_argument("--rivals-python", type=Path, help="a Python that has Crawlee")
    options = parser.parse_args()
    print(
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {find_chromium(RenderOptions())}"
    )
    return int(not parts[options.part](options))


if __name__ == "__main__":
    sys.exit(main())
