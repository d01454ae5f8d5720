import contextlib
import signal
import socket
import threading
from collections import Counter

import pytest
import vmprof

from dd_crawler.monitoring.options import STATSD_COLLECTOR
from tests.support.servers import wait_until
from tests.support.web import page, tree

SCORING_SPIDER = """
from dd_crawler.spiders.breadth_first import BreadthFirstSpider

class Scoring(BreadthFirstSpider):
    name = "scoring"

    async def rank(self, lease, page, urls):
        lease.result.score = 0.75
        self.crawler.stats.inc_value("odd/naïve:1|c\\nx")
        self.crawler.stats.max_value("depth/max", lease.candidate.depth)
        return await super().rank(lease, page, urls)
"""


@pytest.fixture
def statsd():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        yield server


def datagrams(server):
    received = []
    with contextlib.suppress(BlockingIOError):
        while True:
            received.append(server.recv(65536).decode())
    return received


def test_statsd_gets_statistics_queue_sizes_and_scores_in_batches(cli, web, statsd):
    site = web.site(tree(100))
    (cli.folder / "scoring.py").write_text(SCORING_SPIDER)
    settings = {"STATSD_HOST": "127.0.0.1", "STATSD_PORT": statsd.getsockname()[1]}
    settings |= {"STATSD_PREFIX": "my.crawl", "SPIDER_MODULES": "scoring"}
    cli.crawl([site("/0")], spider="scoring", **settings)

    received = datagrams(statsd)
    lines = [line for datagram in received for line in datagram.split("\n")]
    assert len(received) < len(lines) / 3
    counters, gauges = Counter(), {}
    for line in lines:
        assert line.startswith("my.crawl.")
        name, value = line.removeprefix("my.crawl.").split(":")
        if value.endswith("|c"):
            counters[name] += int(value[:-2])
        elif value.endswith("|g"):
            gauges[name] = float(value[:-2])
    for name in ("item_scraped_count", "dd.outcome.success", "dd.relevant", "odd.na_ve_1_c_x"):
        assert counters[name] == 100
    assert (gauges["dd.queue.queued"], gauges["dd.queue.done"], gauges["depth.max"]) == (0, 100, 4)
    assert lines.count("my.crawl.dd.page_score:0.750000|ms") == 100


def test_the_stats_class_of_scrapy_statsd_and_a_profile(cli, web, statsd):
    """The pages never end until the test says so, which gives the profiler work to sample."""
    enough = threading.Event()
    site = web.site(lambda hit: page() if enough.is_set() else page(f"/{len(site.hits)}"))
    settings = {"STATS_CLASS": STATSD_COLLECTOR, "STATSD_HOST": "127.0.0.1", "TRAP_PAGES": 0}
    settings |= {"STATSD_PORT": statsd.getsockname()[1], "MAX_PAGES": 50_000}
    (cli.folder / "base_1.vmprof").write_text("an earlier one")
    worker = cli.worker([site("/")], "-a", "profile=base", **settings)
    wait_until(lambda: f"kill -USR1 {worker.popen.pid}" in worker.stderr)
    for said in ("into base_2.vmprof", "Saved the profile base_2", "into base_3.vmprof"):
        worker.popen.send_signal(signal.SIGUSR1)
        wait_until(lambda said=said: said in worker.stderr)
        goal = len(site.hits) + 50
        wait_until(lambda goal=goal: len(site.hits) > goal)
    wait_until(lambda: any("item_scraped_count:" in text for text in datagrams(statsd)))
    enough.set()
    worker.wait()

    assert (cli.folder / "base_1.vmprof").read_text() == "an earlier one"
    for name in ("base_2.vmprof", "base_3.vmprof"):
        functions = vmprof.read_profile(str(cli.folder / name)).top_profile()
        assert any("dd_crawler" in function for function, _ in functions)
