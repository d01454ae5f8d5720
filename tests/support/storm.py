"""A crawl of a known web that goes on through faults. benchmarks/faults.py runs a long one."""

import random
import signal
from collections import Counter

from tests.support.servers import wait_until
from tests.support.web import page

FAN_OUT = 3


class Storm:
    """One link leads to each page, mostly from another site, so one lost link shows."""

    def __init__(self, cli, web, size, seed=0, sites=8, delay=0.03, **settings):
        self.cli, self.size, self.random = cli, size, random.Random(seed)
        self.sites = [web.site(self._page, delay=delay) for _ in range(sites)]
        self.urls = [self.sites[n * 7 // 2 % sites](f"/{n}") for n in range(size)]
        self.settings = {
            "ALLOWED_NETWORKS": "127.0.0.0/8",
            "LEASE_TIMEOUT": 2,
            "CONCURRENT_REQUESTS": 4,
            "output": "gzip:out/items.jl",  # one file for all
            **settings,
        }
        self.workers = []

    def _page(self, hit):
        if hit.path[1:].isdigit():
            first = int(hit.path[1:]) * FAN_OUT + 1
            return page(*self.urls[first : first + FAN_OUT])
        return None

    def fetched(self):
        return sum(len(site.hits) for site in self.sites)

    def start(self, count=1, **more):
        for _ in range(count):
            self.workers.append(self.cli.worker(self.urls[:1], **self.settings | more))
        return self.workers[-1]

    def let_run(self, pages):
        """Wait for a random number of fetches around that many."""
        target = min(self.fetched() + self.random.randint(pages // 2, pages * 3 // 2), self.size)
        wait_until(lambda: self.fetched() >= target, 120, f"{target} fetches")

    def kill_worker(self):
        victim = self.workers.pop(self.random.randrange(len(self.workers)))
        victim.popen.kill()
        victim.popen.wait()

    def freeze_worker(self, until):
        worker = self.random.choice(self.workers)
        worker.popen.send_signal(signal.SIGSTOP)
        try:
            until()
        finally:
            worker.popen.send_signal(signal.SIGCONT)

    def finish(self, timeout=120):
        """Wait for the workers to succeed, and give the numbers of pages lost and written twice."""
        for worker in self.workers:
            worker.wait(timeout=timeout)
        items = self.cli.items()
        ids = Counter(item["metadata"]["id"] for item in items)
        assert len(ids) == len({item["url"] for item in items})
        return len(set(self.urls) - {item["url"] for item in items}), len(items) - len(ids)
