"""Times `response_stat` and the report on made-up response logs of two sizes."""

import argparse
import math
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.processes import Process
from dd_crawler.urls import digest, shown_id

_TROUBLES = (
    *[("redirected", None, 301)] * 4,
    *[("failed", "http_404", 404)] * 2,
    ("failed", "timeout", None),
    ("failed", "blocked", 403),
    ("auth_wall", "login_form", 200),
    ("skipped", "robots_denied", None),
)
_WRITE_REPORT = (
    "from pathlib import Path; from dd_crawler.reports.files import write_report; "
    "write_report(Path('.'))"
)


def write_logs(folder: Path, lines: int, sites: int, workers: int = 4) -> None:
    """Lines with every field, of which a tenth are not successes. Sites are drawn evenly."""
    draw = random.Random(0)
    for worker in range(workers):
        with (folder / f"worker-{worker}.log.jl").open("wb") as log:
            time = 1.8e9
            for n in range(lines // workers):
                url = f"https://www.site-{draw.randrange(sites)}.example/articles/{worker}/{n}.html"
                is_page = draw.random() < 0.9
                outcome, reason, status = (
                    ("success", None, 200) if is_page else draw.choice(_TROUBLES)
                )
                time += draw.expovariate(100)
                page_id = shown_id(digest(url))
                line = {
                    **{"time": time, "since": 1.8e9, "wrote_item": is_page, "threshold": 0.5},
                    **{"url": url, "id": page_id, "parent": page_id},
                    **{"depth": int(math.log1p(n) * draw.random()), "priority": 5000},
                    **{"score": draw.random() if is_page else None, "total_score": n / 2.1},
                    **{"n_crawled": n, "n_domains": sites, "n_relevant_domains": sites // 2},
                    **{"outcome": outcome, "reason": reason, "status": status},
                    **{"strategy_used": "http", "latency": round(draw.random(), 4)},
                }
                log.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reports", description=__doc__)
    parser.add_argument("--lines", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--sites", type=int, default=20_000)
    options = parser.parse_args()
    commands = {
        "response_stat -o": ["-m", "dd_crawler", "response_stat", ".", "-o", "charts"],
        "report": ["-c", _WRITE_REPORT],
    }
    print("| command | lines | sites | CPU-s | wall s | MB |\n|---|---|---|---|---|---|")
    for lines in options.lines:
        with TemporaryDirectory(prefix="dd-benchmark-") as folder:
            write_logs(Path(folder), lines, options.sites)
            for name, arguments in commands.items():
                with Process([sys.executable, *arguments], Path(folder, "output")) as process:
                    usage = process.wait(600)
                    if not usage or usage.status:
                        raise SystemExit(f"{name} failed:\n{process.last_words()}")
                print(
                    f"| {name} | {lines:,} | {options.sites:,} | {usage.cpu:.1f} "
                    f"| {usage.wall:.1f} | {usage.megabytes:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
