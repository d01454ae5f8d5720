"""A worker's running totals, and the response log's line for each lease."""

import time
from collections import Counter
from typing import Any

from dd_crawler.records import Lease
from dd_crawler.urls import digest, fingerprint, shown_id


class WorkerTotals:
    def __init__(self) -> None:
        self.since = 0.0  # from when the worker has run with no pause; 0 until it starts
        self.ended = 0
        self.items = 0
        self.relevant = 0
        self.total_score = 0.0
        self.outcomes: Counter[tuple[str, str | None]] = Counter()
        self._sites: set[int] = set()
        self._relevant_sites: set[int] = set()

    def count(self, lease: Lease, relevance_threshold: float) -> None:
        result = lease.result
        self.ended += 1
        self.items += result.wrote_item
        self.outcomes[str(result.outcome), result.reason] += 1
        self._sites.add(hash(lease.site))
        if result.score is not None and result.wrote_item:
            self.total_score += result.score
            if result.score >= relevance_threshold:
                self.relevant += 1
                self._relevant_sites.add(hash(lease.site))

    def log_line(self, lease: Lease, relevance_threshold: float) -> dict[str, Any]:
        candidate, result = lease.candidate, lease.result
        line = {
            "time": time.time(),
            "since": self.since,
            "url": candidate.url,
            "id": shown_id(digest(candidate.url)),
            "parent": None if lease.has_item else shown_id(candidate.parent),
            "depth": candidate.depth,
            "priority": candidate.priority,
            "score": result.score or 0.0,
            "total_score": self.total_score,
            "n_crawled": self.ended,
            "n_domains": len(self._sites),
            "n_relevant_domains": len(self._relevant_sites),
            "outcome": result.outcome,
            "reason": result.reason,
            "wrote_item": result.wrote_item,
            "status": result.status,
            "strategy_used": result.strategy_used,
            "latency": result.latency and round(result.latency, 4),
            **result.facts,
        }
        if result.score is not None:
            line["threshold"] = relevance_threshold
        if result.title and result.wrote_item:
            line["title"] = result.title
        if candidate.extras and candidate.fingerprint != fingerprint(candidate.url):
            line["fingerprint"] = candidate.fingerprint.hex()
        return line
