"""The frontier on a real Redis, driven call by call with no Scrapy."""

import asyncio

from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.leases import Leases
from dd_crawler.frontier.overview import overview_of
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Candidate, Health, Outcome


class Frontier:
    """Keywords are settings. There is no delay unless one is given."""

    def __init__(self, server, partitions=1, **settings):
        self.redis = server.client
        self.settings = {"DOWNLOAD_DELAY": 0, "DOWNLOAD_DELAY_JITTER": 0, **settings}
        self._runner = asyncio.Runner()
        self.run = self._runner.run
        self.connection = self.run(Connection.open(RedisOptions(redis_url=server.url)))
        self.crawl = self.run(Crawl.create(self.connection, "test", partitions))
        self.crawl.obey(self.settings)

    def worker(self, name="worker"):
        return Worker(self, name)

    def lapse(self, worker):
        """Make it as if the worker had been silent for longer than its leases last."""
        for partition in self.crawl.partitions:
            self.redis.zadd(self.crawl.key(partition, "workers"), {worker.name: 1})

    def missing(self):
        return self.run(overview_of(self.crawl)).missing

    def close(self):
        self.run(self.connection.close())
        self._runner.close()


class Worker:
    def __init__(self, frontier, name):
        self.name, self._run = name, frontier.run
        self.intake = Intake(frontier.crawl, CrawlOptions.read(frontier.settings), name)
        self.leases = Leases(frontier.crawl, self.intake, name)
        self.permits = {}
        self.wait = None  # what the last claim said

    def add(self, *urls, **fields):
        added = self._run(self.intake.add(Candidate(url, **fields) for url in urls))
        verdicts = {candidate.url: verdict for candidate, verdict in added}
        return [verdicts[url] for url in urls]

    def claim(self, want=100):
        claim = self._run(self.leases.claim(want))
        self.permits |= {permit.token: permit for permit in claim.permits}
        self.wait = claim.wait
        return claim.leases

    def end_permits(self, leases, health=Health.WELL):
        permits = [self.permits.pop(lease.token) for lease in leases if lease.token in self.permits]
        for permit in permits:
            permit.ended, permit.health, permit.started_at = True, health, permit.granted_at
        self._run(self.leases.sync_permits(permits, []))

    def finish(self, leases, outcome=Outcome.SUCCESS, health=Health.WELL):
        self.end_permits(leases, health)
        for lease in leases:
            lease.result.outcome, lease.result.wrote_item = outcome, outcome is Outcome.SUCCESS
        self._run(self.leases.finish(leases))

    def renew(self, leases=()):
        self._run(self.leases.renew(leases, self.permits.values()))

    def totals(self):
        return self._run(self.leases.look())

    def drain(self):
        """Finish all that is queued, and give the URLs in the order they came."""
        urls = []
        while self.totals()["queued"]:
            leases = self.claim()
            self.finish(leases)
            urls += [lease.candidate.url for lease in leases]
        return urls
