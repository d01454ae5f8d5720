"""The command line of each crawler, set to do the same work."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import find_program

OURS = "dd-crawler"
_RIVALS = Path(__file__).with_name("rivals")


@dataclass(frozen=True)
class Job:
    """What one crawler process is asked to do. It stays on the seeds' hosts."""

    seeds: Path
    items: Path  # compressed if it ends in .gz
    redis_url: str
    concurrency: int
    per_site: int
    delay: float
    certificate: Path | None = None
    page_clf: Path | None = None  # only dd-crawler uses it
    topic: str = ""  # which it then uses in place of that
    keywords: str = ""  # or these
    rivals_python: Path = Path(sys.executable)


def settings(**values: object) -> list[str]:
    return [word for name, value in values.items() for word in ("-s", f"{name}={value}")]


def _pace(job: Job) -> list[str]:
    return settings(
        CONCURRENT_REQUESTS=job.concurrency,
        CONCURRENT_REQUESTS_PER_DOMAIN=job.per_site,
        DOWNLOAD_DELAY=job.delay,
    )


def _dd_crawler(job: Job) -> list[object]:
    given = {"topic": job.topic, "keywords": job.keywords, "page_clf": job.page_clf}
    focus = [f"{name}={value}" for name, value in given.items() if value]
    spider = ["deepdeep", "-a", focus[0]] if focus else ["dd_crawler"]
    feed = f"gzip:{job.items.with_suffix('')}" if job.items.suffix == ".gz" else job.items
    return [
        *(sys.executable, "-m", "dd_crawler", "crawl", *spider),
        *("-a", f"seeds={job.seeds}", "-o", feed),
        *_pace(job),
        *settings(REDIS_URL=job.redis_url, DOMAIN_LIMIT=1),
        *settings(RESPONSE_LOG_FILE=job.items.with_name(f"responses-{job.items.stem}")),
    ]


def _run_and_export(job: Job) -> list[object]:
    """`--all`, so that every page's row is written."""
    command, folder = [sys.executable, "-m", "dd_crawler"], str(job.items.with_suffix(""))
    run = [*command, "run", str(job.seeds), "-o", folder, *_pace(job)]
    run += settings(REDIS_URL=job.redis_url, DOMAIN_LIMIT=1)
    export = [*command, "export", folder, "--all", "-o", str(job.items)]
    return ["sh", "-c", f"{shlex.join(run)} && {shlex.join(export)}"]


def _scrapy(job: Job) -> list[object]:
    feed: dict[str, object] = {"format": "jsonlines"}
    if job.items.suffix == ".gz":
        feed["postprocessing"] = ["scrapy.extensions.postprocessing.GzipPlugin"]
        feed["gzip_compresslevel"] = 1
    return [
        *(sys.executable, "-m", "scrapy", "runspider", _RIVALS / "scrapy_spider.py"),
        *("-a", f"seeds={job.seeds}"),
        *_pace(job),
        *settings(FEEDS=json.dumps({str(job.items): feed})),
    ]


def _scrapy_redis(job: Job, *arguments: str) -> list[object]:
    return [
        *_scrapy(job),
        *arguments,
        *settings(
            SCHEDULER="scrapy_redis.scheduler.Scheduler",
            DUPEFILTER_CLASS="scrapy_redis.dupefilter.RFPDupeFilter",
            REDIS_URL=job.redis_url,
        ),
    ]


def _crawlee(job: Job) -> list[object]:
    script = _RIVALS / "crawlee_crawler.py"
    return [job.rivals_python, script, job.seeds, job.items, job.concurrency]


def _scrapling(job: Job) -> list[object]:
    script = _RIVALS / "scrapling_spider.py"
    return [job.rivals_python, script, job.seeds, job.items, job.per_site]


def offline_crawl4ai(folder: Path) -> list[str]:
    """Goes before its command. Its LLM library would fetch a price list when it is imported."""
    return ["env", f"CRAWL4_AI_BASE_DIRECTORY={folder}", "LITELLM_LOCAL_MODEL_COST_MAP=True"]


def _crawl4ai(job: Job) -> list[object]:
    script = _RIVALS / "crawl4ai_markdown.py"
    return [*offline_crawl4ai(job.items.parent), job.rivals_python, script, job.seeds, job.items]


def _wget2(job: Job) -> list[object]:
    return [
        *(find_program("wget2"), "--no-config", "--quiet", "--recursive", "--level=0"),
        *("--no-hsts", "--no-hpkp", "--no-ocsp", "--no-ocsp-stapling", "--no-tcp-fastopen"),
        # The others follow only <a>, so they never ask for these.
        *("--filter-urls", r"--reject-regex=\.(css|js|png|svg|jpg|gif|ico|xml)($|\?)"),
        *([f"--ca-certificate={job.certificate}"] if job.certificate else []),
        f"--max-threads={job.concurrency}",
        f"--input-file={job.seeds}",
        f"--directory-prefix={job.items}",
    ]


@dataclass(frozen=True)
class Crawler:
    command: Callable[[Job], list[object]]
    uses_redis: bool = False
    writes_items: bool = True  # or else it saves each page as a file


CRAWLERS = {
    OURS: Crawler(_dd_crawler, uses_redis=True),
    f"{OURS}+export": Crawler(_run_and_export, uses_redis=True),
    "scrapy-redis": Crawler(_scrapy_redis, uses_redis=True),
    # The same, with a spider that makes one Request for all links to parts of one page.
    "scrapy-redis-tuned": Crawler(
        lambda job: _scrapy_redis(job, "-a", "cut_fragments=1"), uses_redis=True
    ),
    "scrapy": Crawler(_scrapy),
    "scrapling": Crawler(_scrapling),
    "scrapling+trafilatura": Crawler(lambda job: [*_scrapling(job), "markdown"]),
    "crawl4ai": Crawler(_crawl4ai),
    "crawlee": Crawler(_crawlee),
    "wget2": Crawler(_wget2, writes_items=False),
}
