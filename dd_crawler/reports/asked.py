"""What a crawl was asked to do, from its folder's `runs.jl`."""

from pathlib import Path

from dd_crawler.export.runs import RunLine
from dd_crawler.reports.wording import readable_url

_LISTED_SEEDS = 10
_TOPIC = {
    "topic": "Topic",
    "not_topic": "Not about",
    "keywords": "Keywords",
    "examples": "Example pages",
    "page_clf": "Page classifier",
    "clf": "Link model",
}
_LIMITS = {
    "MAX_PAGES": "pages: {}",
    "MAX_PAGES_PER_SITE": "pages from one site: {}",
    "DEPTH_LIMIT": "depth: {}",
    "QUEUE_MAX_DOMAINS": "sites: {}",
    "QUEUE_MAX_RELEVANT_DOMAINS": "relevant sites: {}",
    "QUEUE_MAX_URLS": "queued URLs: {}",
    "DOMAIN_LIMIT": "only the seeds' sites",
    "ALLOW_URLS": "only URLs that match {}",
    "DENY_URLS": "no URLs that match {}",
    "DOWNLOAD_DELAY": "{} s between requests to a site",
}
_OFF = ("", "0", "0.0", "false", "[]")


def asked_in(runs: list[RunLine]) -> dict[str, str]:
    """By heading. The topic and the limits are the last run's; the seeds are those of all runs."""
    if not runs:
        return {}
    topic, settings = runs[-1]["topic"], runs[-1]["settings"]
    asked = {_TOPIC.get(name, name): _without_folder(value) for name, value in topic.items()}
    seeds = list(dict.fromkeys(seed for run in runs for seed in run["seeds"]))
    shown = [_seed(seed) for seed in seeds[:_LISTED_SEEDS]]
    shown += [f"and {len(seeds) - len(shown):,} more"] * (len(seeds) > len(shown))
    limits = [
        words.format(settings[name])
        for name, words in _LIMITS.items()
        if str(settings.get(name, "")).lower() not in _OFF
    ]
    return {
        **(asked or {"Topic": "none, so the crawl is breadth-first"}),
        "Seeds": ", ".join(shown) or "none given to a run",
        "Limits": "; ".join(limits) or "none",
    }


def threshold_in(runs: list[RunLine]) -> float | None:
    """The crawl's PAGE_RELEVANCY_THRESHOLD, if a run gave one."""
    given = (run["settings"].get("PAGE_RELEVANCY_THRESHOLD") for run in reversed(runs))
    return next((float(threshold) for threshold in given if threshold), None)


def _seed(seed: str) -> str:
    if "://" in seed:
        return readable_url(seed)
    return "standard input" if seed == "-" else _without_folder(seed)


def _without_folder(text: str) -> str:
    """A report is passed on, and its reader has no use for this machine's paths."""
    return Path(text).name if text.startswith("/") else text
