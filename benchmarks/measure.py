"""One crawl by one crawler, against a server and a Redis of its own."""

import gzip
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crawlers import CRAWLERS, Job
from benchmarks.nginx import serve
from benchmarks.processes import Process, redis_server
from benchmarks.workloads import Content, Workload


@dataclass(frozen=True)
class Entrant:
    crawler: str
    concurrency: int
    workers: int = 1


@dataclass(frozen=True)
class Result:
    entrant: Entrant
    pages: set[str]  # by the server's log, not by the crawler's word
    wall: float
    crawler_cpu: float
    redis_cpu: float
    server_cpu: float
    megabytes: float
    fault: str  # empty if it finished and stored what it fetched

    @property
    def per_cpu_second(self) -> float:
        return len(self.pages) / (self.crawler_cpu + self.redis_cpu)

    @property
    def per_second(self) -> float:
        return len(self.pages) / self.wall


def measure(
    entrant: Entrant, workload: Workload, content: Content, rivals_python: Path, timeout: float
) -> Result:
    crawler = CRAWLERS[entrant.crawler]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dd-benchmark-")))
        web = stack.enter_context(
            serve(
                content.root,
                folder,
                sites=workload.sites,
                https=workload.https,
                latency=workload.latency,
            )
        )
        redis = stack.enter_context(redis_server(folder)) if crawler.uses_redis else None
        seeds = folder / "seeds.txt"
        seeds.write_text("".join(f"{origin}{content.start}\n" for origin in web.origins))
        jobs = [
            Job(
                seeds=seeds,
                items=folder / f"items-{worker}.jl{'.gz' * workload.https}",
                redis_url=redis.url if redis else "",
                concurrency=entrant.concurrency,
                per_site=workload.per_site,
                delay=workload.delay,
                certificate=web.certificate,
                page_clf=content.page_clf,
                topic=workload.topic,
                keywords=workload.keywords,
                rivals_python=rivals_python,
            )
            for worker in range(entrant.workers)
        ]
        trust = {"SSL_CERT_FILE": str(web.certificate)} if web.certificate else {}
        started = time.monotonic()
        workers = [
            stack.enter_context(Process(crawler.command(job), Path(f"{job.items}.log"), trust))
            for job in jobs
        ]
        finished = all(worker.wait(started + timeout - time.monotonic()) for worker in workers)
        usages = [worker.stop() for worker in workers]
        wall = time.monotonic() - started
        pages = web.pages()

        fault = ""
        if not finished:
            fault = f"stopped after {timeout:g} s"
        elif crawler.writes_items:  # wget2's status also tells of the manuals' broken links
            if failed := [worker for worker in workers if worker.stop().status]:
                fault = f"failed:\n{failed[0].last_words()}"
            elif (items := sum(_count_lines(job.items) for job in jobs)) < len(pages):
                fault = f"stored only {items} items"
        return Result(
            entrant=entrant,
            pages=pages,
            wall=wall,
            crawler_cpu=sum(usage.cpu for usage in usages),
            redis_cpu=redis.process.stop().cpu if redis else 0,
            server_cpu=web.process.stop().cpu,
            megabytes=max(usage.megabytes for usage in usages),
            fault=fault,
        )


def _count_lines(path: Path) -> int:
    if not path.exists():
        return 0
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return sum(1 for _ in lines)
