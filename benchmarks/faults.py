"""A long crawl through random faults. The exit status is 1 if it loses a page."""

import argparse
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.storm import Storm
from tests.support.web import Web

FAULTS = ["killed worker"] * 3 + ["frozen worker", "killed Redis"]


def weather(folder: Path, seed: int, options: argparse.Namespace) -> int:
    with (
        RedisServer(folder / "redis", "--appendonly", "yes") as redis,
        Web() as web,
        closing(Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)) as cli,
    ):
        storm = Storm(cli, web, options.pages, seed, sites=16, REDIS_PARTITIONS=1 + seed % 2 * 3)
        storm.start(3)
        faults = storm.random.choices(FAULTS, k=options.faults)
        outages = iter([options.outage])
        for fault in faults:
            storm.let_run(options.pages // (options.faults + 2))
            if fault == "killed worker":
                storm.kill_worker()
                storm.start()
            elif fault == "frozen worker":
                storm.freeze_worker(lambda: time.sleep(4))
            else:
                time.sleep(3)  # a worker that cannot reach Redis as it starts says so and exits
                redis.kill()
                time.sleep(next(outages, 1))
                redis.start()
        lost, twice = storm.finish(timeout=600)
    met = ", ".join(f"{n} x {fault}" for fault, n in sorted(Counter(faults).items()))
    print(f"Seed {seed}: {options.pages} pages; {met}; {lost} lost, {twice} twice", flush=True)
    return lost


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one run for each")
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--outage", type=float, default=130, help="seconds of the first outage")
    options = parser.parse_args()
    lost = 0
    for seed in options.seeds:
        with TemporaryDirectory(prefix="dd-benchmark-") as folder:
            lost += weather(Path(folder), seed, options)
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
