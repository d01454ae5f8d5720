"""Crawls the same sites with dd-crawler and its rivals, and prints pages per CPU-second.

The time counts start-up and Redis. The exit status is 1 unless all got the same pages.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crawlers import CRAWLERS, OURS
from benchmarks.measure import Entrant, Result, measure
from benchmarks.processes import CHECKOUT, find_program
from benchmarks.workloads import WORKLOADS, Workload, prepare

_COLUMNS = (
    "crawler | in flight | pages | pages/CPU-s | pages/s | dd-crawler is "
    "| crawler CPU-s | Redis CPU-s | server CPU-s | wall s"
)


def main() -> int:
    options = _parse_arguments()
    # Thousands of sites need as many sockets, and children inherit the limit.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    chosen = {name: _adjust(WORKLOADS[name], options) for name in options.workloads}
    _check_rivals({name for work in chosen.values() for name in work.crawlers}, options)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    problems = [_run(name, workload, options) for name, workload in chosen.items()]
    return int(any(problems))


def _run(name: str, workload: Workload, options: argparse.Namespace) -> list[str]:
    started = time.monotonic()
    size = f"a sample of {workload.sample} pages" if workload.sample else "all pages"
    sites = f"on each of {workload.sites} sites" if workload.sites > 1 else "on one site"
    print(f"\n### {name}\n\n{workload.title}: {size} {sites}.\n", flush=True)
    with TemporaryDirectory(prefix="dd-benchmark-") as folder:
        content = prepare(workload, options.corpus, Path(folder))
        results = [
            measure(entrant, workload, content, options.rivals_python, options.timeout)
            for entrant in _entrants(workload)
        ]
    print(table(results, workload.by_wall_clock))
    problems = find_problems(results)
    print("", *(problems or ["All got the same pages."]), sep="\n")
    print(f"This took {time.monotonic() - started:.0f} s.", flush=True)
    return problems


def _entrants(workload: Workload) -> list[Entrant]:
    return [
        Entrant(crawler, concurrency, workers)
        for crawler in workload.crawlers
        for concurrency in workload.concurrencies or [workload.sites * workload.per_site]
        for workers in (workload.workers if crawler == OURS else [1])
    ]


def table(results: list[Result], by_wall_clock: bool) -> str:
    """Markdown. Each row is compared with dd-crawler's best run."""

    def speed(result: Result) -> float:
        return result.per_second if by_wall_clock else result.per_cpu_second

    ours = [speed(run) for run in results if OURS in run.entrant.crawler and not run.fault]
    measured = "by pages/s" if by_wall_clock else "by pages/CPU-s"
    rows = [_COLUMNS.replace("dd-crawler is", f"dd-crawler's lead {measured}").split(" | ")]
    for run in results:
        crawler, workers = run.entrant.crawler, run.entrant.workers
        rows.append(
            [
                f"{crawler}, {workers} workers" if workers > 1 else crawler,
                str(run.entrant.concurrency),
                str(len(run.pages)),
                f"{run.per_cpu_second:.1f}",
                f"{run.per_second:.1f}",
                f"{max(ours) / speed(run):.2f}x" if ours and run.pages and not run.fault else "",
                *(f"{s:.1f}" for s in (run.crawler_cpu, run.redis_cpu, run.server_cpu, run.wall)),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def find_problems(results: list[Result]) -> list[str]:
    """Runs that failed, or whose pages are not those that most runs got."""
    tally = Counter(frozenset(run.pages) for run in results)
    usual = max(tally, key=lambda pages: (tally[pages], len(pages)))
    problems = []
    for run in results:
        name = run.entrant.crawler
        if run.fault or not run.pages:
            problems.append(f"{name} {run.fault or 'got no pages'}")
            continue
        for verb, pages in (("missed", usual - run.pages), ("also got", run.pages - usual)):
            if pages:
                problems.append(f"{name} {verb} {len(pages)} pages, such as {min(pages)}")
    return problems


def _adjust(workload: Workload, options: argparse.Namespace) -> Workload:
    return replace(
        workload,
        crawlers=options.crawlers or workload.crawlers,
        concurrencies=options.concurrency or workload.concurrencies,
        sample=workload.sample if options.sample is None else options.sample,
        sites=options.sites or workload.sites,
    )


def _check_rivals(crawlers: set[str], options: argparse.Namespace) -> None:
    """A missing rival shows now, not minutes into the run."""
    if "wget2" in crawlers:
        find_program("wget2")
    python = options.rivals_python
    for rival in {name.partition("+")[0] for name in crawlers} & {
        "crawlee",
        "scrapling",
        "crawl4ai",
    }:
        check = [python, "-c", f"import {rival}"]
        if not python.exists() or subprocess.run(check, capture_output=True).returncode:
            raise SystemExit(f"{python} has no {rival}: see benchmarks/requirements.txt.")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    add(
        "--crawlers",
        type=lambda given: tuple(given.split(",")),
        help=f"some of {','.join(CRAWLERS)} (default: each workload's own)",
    )
    add("--corpus", type=Path, help="encyclopedia.jsonl.xz; without it that workload is left out")
    add("--sample", type=int, help="pages a site, in place of the workload's; 0 is all")
    add("--sites", type=int, help="the number of sites, in place of the workload's")
    add("--concurrency", type=int, nargs="+", help="requests in flight; each value is a run")
    add("--timeout", type=float, default=600, help="seconds for one crawl (default: 600)")
    add(
        "--rivals-python",
        type=lambda given: Path(given).absolute(),
        default=CHECKOUT / ".venv-rivals/bin/python",
        help="a Python with benchmarks/requirements.txt (default: that of .venv-rivals)",
    )
    options = parser.parse_args()
    _check_names(parser, options.workloads, WORKLOADS)
    _check_names(parser, options.crawlers or (), CRAWLERS)
    need_corpus = {name for name, work in WORKLOADS.items() if work.source == "encyclopedia"}
    if need_corpus & set(options.workloads) and not options.corpus:
        parser.error("the encyclopedia needs --corpus")
    if not options.workloads:
        options.workloads = [
            name for name in WORKLOADS if options.corpus or name not in need_corpus
        ]
    return options


def _check_names(
    parser: argparse.ArgumentParser, given: Iterable[str], known: Iterable[str]
) -> None:
    if unknown := set(given) - set(known):
        parser.error(f"{min(unknown)} is not one of {', '.join(known)}")


if __name__ == "__main__":
    sys.exit(main())
