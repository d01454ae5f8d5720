"""The sample's bounds, the order of pages, and widening, on a real Redis."""

from types import SimpleNamespace

import pytest

from dd_crawler.focus.discovery import Discovery, is_narrowed, widen
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.options import FocusOptions
from dd_crawler.focus.review.ordering import least_sure
from dd_crawler.focus.review.sample import POOL_SIZE, SampledPage, SampleStore
from dd_crawler.frontier.stored_settings import change_settings
from tests.support.frontier import Frontier
from tests.support.servers import wait_until
from tests.support.topical import features_of, prose

SITES = ("a.org", "b.org", "c.org")


@pytest.fixture(params=[1, 3])
def frontier(request, redis_server):
    made = Frontier(redis_server, request.param)
    yield made
    made.close()


def test_the_least_sure_are_nearest_the_threshold_and_have_no_label():
    scores = {"a": 0.99, "b": 0.5, "c": None, "d": 0.75, "e": 0.8}
    pages = [SimpleNamespace(key=key, score=score) for key, score in scores.items()]
    assert [page.key for page in least_sure(pages, {"e"}, 0.8)] == ["d", "b", "a", "c"]


def test_a_pool_keeps_a_bounded_number_of_bounded_pages(frontier):
    store, size = SampleStore(frontier.crawl), POOL_SIZE + 50
    html = f"<title>{'t' * 9000}</title><p>{prose('birds', length=9000)}"
    long = SampledPage.of(features_of(html), TopicSpec())
    assert (len(long.title), len(long.text)) == (200, 5000)
    pages = [(n, SampledPage(f"http://a.org/{n}", n)) for n in range(size)]
    assert frontier.run(store.add("best", pages)) == 50
    assert [page.time for page in frontier.run(store.pages())] == list(range(50, size))


class Narrowing:
    """Three sites with a relevant page each, the best first, and a URL of each in the queue."""

    def __init__(self, frontier):
        self.frontier, self.worker = frontier, frontier.worker()
        self.discovery = Discovery(frontier.crawl)
        self.worker.add(*(f"http://{site}/" for site in SITES))
        leases = self.worker.claim()
        for lease in leases:
            lease.result.score = 0.9 - SITES.index(lease.site) / 10
        self.worker.finish(leases)
        self.worker.add(*(f"http://{site}/next" for site in SITES))

    def settle(self, limit, queued, **labels):
        options = FocusOptions(queue_max_relevant_domains=limit, restrict_delay=0)
        labels = {f"{name}.org": label for name, label in labels.items()}

        def has_settled():
            self.frontier.run(self.discovery.step(options, labels))
            return self.worker.totals()["queued"] == queued

        wait_until(has_settled)

    def sites(self):
        return {lease.site for lease in self.worker.claim()}


def test_a_higher_limit_chooses_again(frontier):
    crawl = Narrowing(frontier)
    crawl.settle(1, queued=1)
    crawl.settle(2, queued=2)
    assert crawl.sites() == {"a.org", "b.org"}
    assert crawl.worker.add("http://new.org/") == ["irrelevant_site"]


def test_discovery_heeds_the_labels_of_sites(frontier):
    crawl = Narrowing(frontier)
    crawl.settle(1, queued=2, a=False, c=True)
    assert crawl.sites() == {"b.org", "c.org"}


def test_widening_outranks_a_running_workers_own_limit(frontier):
    crawl = Narrowing(frontier)
    frontier.run(change_settings(frontier.crawl, lambda _: {"QUEUE_MAX_RELEVANT_DOMAINS": "1"}))
    crawl.settle(1, queued=1)
    assert [frontier.run(widen(frontier.crawl)) for _ in range(2)] == [2, 0]
    crawl.discovery = Discovery(frontier.crawl)
    crawl.settle(1, queued=3)
    assert not frontier.run(is_narrowed(frontier.crawl))
    assert not frontier.missing()["irrelevant_site"]
