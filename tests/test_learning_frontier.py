"""What a learning crawl keeps in Redis, on a real one."""

import numpy as np
import pytest

from dd_crawler.focus.discovery import Discovery
from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.link_model import LinkModel, score_of
from dd_crawler.focus.model.page_scoring import score_pages
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.options import FocusOptions
from dd_crawler.focus.rescoring import rescore
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.focus.update_log import KEPT_UPDATES
from tests.support.frontier import Frontier
from tests.support.servers import wait_until
from tests.support.topical import BirdCounter, features_of, magazine, prose


@pytest.fixture
def frontier(request, redis_server):
    made = Frontier(redis_server, getattr(request, "param", 1), CONCURRENT_REQUESTS_PER_DOMAIN=2)
    yield made
    made.close()


def sighting(parent=0.0, score=0.0, path_score=0.0):
    record = np.zeros(1, evidences.EVIDENCE)
    record["sightings"], record["deepdeep_score"] = 1, 0.25
    record["parents"], record["score"], record["path_score"] = parent, score, path_score
    return evidences.pack(record)[0]


def add(worker, site, count, score):
    urls = [f"http://{site}/{n}" for n in range(count)]
    return worker.add(*urls, priority=int(score * 10000), evidence=sighting())


@pytest.mark.parametrize("frontier", [1, 3], indirect=True)
def test_evidence_adds_up_and_changes_a_queued_urls_place(frontier):
    worker = frontier.worker()
    sightings = [sighting(0.5, 1, 0.1), sighting(1, 2, 0.2), sighting(0.25, 1.5, 0.3)]
    worker.add("http://a.org/once", priority=15000, evidence=sighting(1))
    worker.add("http://a.org/trap", priority=0, evidence=sighting(9), family=1)
    for evidence in sightings:
        worker.add("http://a.org/often", priority=100, evidence=evidence)

    def by_parents(evidence):
        return (evidences.unpack(evidence)["parents"] * 10000).astype(int).tolist()

    frontier.run(rescore(frontier.crawl, by_parents, 0, 30, 89000))
    first, second = [lease.candidate for lease in worker.claim()]
    assert [(first.url[13:], first.priority), second.priority] == [("often", 17500), 10000]
    assert first.evidence == evidences.merge(evidences.merge(*sightings[:2]), sightings[2])
    merged = evidences.unpack([first.evidence])[0]
    assert (merged["sightings"], merged["deepdeep_score"], merged["path_score"]) == (
        3,
        0.75,
        np.float16(0.2),
    )


def test_poor_links_wait_for_a_good_site_but_not_for_a_stuck_one(frontier):
    worker = frontier.worker()
    add(worker, "good.org", 50, 3)
    add(worker, "decent.org", 2, 2.82)
    for number in range(20):  # at most, a link is worth this much for the pages beyond it alone
        add(worker, f"poor{number}.org", 5, float(score_of(LinkModel(TermWeights()).discount)))
    leases = worker.claim()
    assert sorted(lease.site for lease in leases) == ["decent.org"] * 2 + ["good.org"] * 2

    taken = []
    for _ in range(20):
        worker.finish([lease for lease in leases if lease.site == "good.org"])
        taken += (leases := worker.claim())
    assert 1 <= sum(lease.site != "good.org" for lease in taken) <= 3, "a trickle explores"
    assert len(wait_until(worker.claim)) > 30  # the good site's requests never end


def test_with_no_good_link_score_nothing_waits(frontier):
    frontier.crawl.obey(frontier.settings | {"GOOD_LINK_SCORE": 0})
    worker = frontier.worker()
    add(worker, "good.org", 9, 2.9)
    add(worker, "poor.org", 9, 1)
    assert len(worker.claim()) == 4


def test_workers_and_latecomers_have_one_model_though_the_log_is_cut(frontier):
    crawl, run = frontier.crawl, frontier.run
    first = SharedModel(crawl, FocusModel(TopicSpec(["bird"])))
    assert run(first.offer())
    second, idle = run(SharedModel.find(crawl)), run(SharedModel.find(crawl))
    assert not run(second.offer())
    for number in range(20):
        shared = (first, second)[number % 2]
        page = features_of(prose(("birds", "cars", "food")[number % 3], number))
        updates = score_pages(shared.model, None, [page])
        run(shared.exchange(updates + [ModelUpdate(0.5)] * 199))

    assert frontier.redis.llen(crawl.key(0, "lessons")) == KEPT_UPDATES < 4000
    for shared in (first, second, idle, run(SharedModel.find(crawl))):
        run(shared.exchange([]))
        assert shared.model.pages_learnt == 4000
        assert (
            shared.model.links.statistics.totals[0] == first.model.links.statistics.totals[0] >= 2
        )


def test_a_latecomer_values_links_as_the_worker_that_crawled_does(frontier):
    crawl, run, pages = frontier.crawl, frontier.run, magazine()
    first = SharedModel(crawl, FocusModel(TopicSpec(has_classifier=True)))
    run(first.offer())
    classifier, own = PageClassifier(BirdCounter()), b""
    for number in range(0, 120, 6):
        page = features_of(pages[f"/{number}"], own=own)
        run(first.exchange(score_pages(first.model, classifier, [page])))
        evidence, _ = first.model.score_links([page])
        own = evidence[evidence["score"].argmax()].tobytes()

    late = run(SharedModel.find(crawl))
    run(late.exchange([]))
    assert late.model.rescore(evidence) == pytest.approx(first.model.rescore(evidence))


@pytest.mark.parametrize("frontier", [1, 3], indirect=True)
def test_discovery_waits_for_its_delay_and_keeps_the_best_sums_of_squares(frontier):
    worker = frontier.worker()
    scores = {"sure.org": [0.95], "twice.org": [0.8, 0.8], "so-so.org": [0.6, 0.6], "no.org": [0.4]}
    for site, own in scores.items():
        worker.add(*(f"http://{site}/seed{n}" for n in range(len(own))))
    leases = worker.claim()
    for lease in leases:
        lease.result.score = scores[lease.site][0]
    worker.finish(leases)
    for site in scores:
        add(worker, site, 300, 1)

    def queued_after(discovery, **options):
        frontier.run(discovery.step(FocusOptions(**options), {}))
        return worker.totals()["queued"]

    assert queued_after(Discovery(frontier.crawl), queue_max_relevant_domains=2) == 1200
    options = {"queue_max_relevant_domains": 4, "restrict_delay": 0}
    assert queued_after(Discovery(frontier.crawl), **options) == 1200
    discovery, options["queue_max_relevant_domains"] = Discovery(frontier.crawl), 2
    wait_until(lambda: queued_after(discovery, **options) == 600)
    assert {lease.site for lease in worker.claim()} == {"sure.org", "twice.org"}
    assert worker.add("http://new.org/") == ["irrelevant_site"]
