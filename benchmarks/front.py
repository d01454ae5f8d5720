"""What users wait for: `run`'s first request, and the dashboard and steering on a large crawl."""

import argparse
import json
import statistics
import time
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.frontier import empty_frontier, fill
from benchmarks.nginx import serve
from benchmarks.processes import Process, free_port
from benchmarks.worker import COMMAND, write_site
from tests.support.frontier import Frontier

STARTS = {
    "crawl dd_crawler": ("crawl", "dd_crawler", "-a", "seeds=seeds.txt", "-o", "items.jl"),
    "run": ("run", "seeds.txt"),
    "run --workers 4": ("run", "seeds.txt", "--workers", 4),
    "run --keywords": ("run", "seeds.txt", "--keywords", "words"),
}


def start_up(folder: Path) -> None:
    root = write_site(folder, 1)
    for number, (name, arguments) in enumerate(STARTS.items()):
        waits, costs = [], []
        for attempt in range(5):
            (place := folder / f"{number}-{attempt}").mkdir()
            with serve(root, folder) as web:
                (place / "seeds.txt").write_text(f"{web.origins[0]}/0")
                began = time.time()
                with Process([*COMMAND, *arguments], place / "log") as process:
                    costs.append(process.wait(60).cpu)
                waits.append(web.hits()[0].time - began)
        print(
            f"{name}: first request after {statistics.median(waits):.2f} s; "
            f"{statistics.median(costs):.2f} CPU-s for a crawl of one page",
            flush=True,
        )


def add_tables(frontier: Frontier, sites: int) -> None:
    """As if every site were relevant and had needed a browser, and one in ten had a login form."""
    key = frontier.crawl.key
    for start in range(0, sites, 10_000):
        numbers = {f"site-{n}.org": n for n in range(start, min(sites, start + 10_000))}
        forms = dict.fromkeys(list(numbers)[::10], '{"url": "https://example.org/login"}')
        frontier.redis.zadd(key(0, "relevant"), numbers)
        frontier.redis.hset(key(0, "table:escalations"), mapping=numbers)
        frontier.redis.hset(key(0, "table:login_forms"), mapping=forms)


def seconds(port: int, path: str, body: object = None) -> float:
    connection, began = HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
    with connection.getresponse() as reply:
        text = reply.read()
        assert reply.status == 200, text
    connection.close()
    return time.perf_counter() - began


def dashboard(folder: Path, sites: int) -> None:
    with empty_frontier() as frontier:
        fill(frontier, sites, sites)
        add_tables(frontier, sites)
        address = frontier.redis.connection_pool.connection_kwargs["port"]
        redis, port = ("-s", f"REDIS_URL=redis://127.0.0.1:{address}"), free_port()
        print(f"{sites:,} sites, with a queued URL each:")
        with Process([*COMMAND, "queue_stats", *redis], folder / "stats.log") as process:
            usage = process.wait(60)
        assert usage.status == 0, process.last_words()
        print(f"  queue_stats: {usage.wall:.2f} s and {usage.cpu:.2f} CPU-s, start-up included")
        with Process([*COMMAND, "serve", "--port", port, *redis], folder / "serve.log") as server:
            server.wait_for_port("127.0.0.1", port)
            for path in ("/panels", "/status", "/metrics", "/fate?url=site-7.org"):
                median = statistics.median(seconds(port, path) for _ in range(21))
                print(f"  GET {path}: {median * 1000:.1f} ms")
            seeds = [f"https://new-{n}.example/" for n in range(sites // 10)][:100_000]
            for name, path, body in (
                ("ban a site", "/ban", {"target": "site-7.org"}),
                ("ban a tenth of the URLs by pattern", "/ban", {"target": "7/x", "pattern": True}),
                (f"add {len(seeds):,} seeds", "/seeds", {"urls": seeds}),
            ):
                print(f"  {name}: {seconds(port, path, body):.3f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--no-start-up", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory(prefix="dd-benchmark-") as scratch:
        if not given.no_start_up:
            start_up(Path(scratch))
        for size in given.sites:
            dashboard(Path(scratch), size)
