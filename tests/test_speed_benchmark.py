import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.crawlers import OURS
from benchmarks.measure import Entrant, Result, measure
from benchmarks.sites import write_sample
from benchmarks.speed import find_problems, table
from benchmarks.workloads import Content, Workload
from tests.support.web import page

needs_servers = pytest.mark.skipif(
    not all(shutil.which(name) for name in ("nginx", "wget2", "openssl")),
    reason="needs nginx, wget2 and openssl",
)


def write_site(root, size, *outside):
    (root / "part").mkdir(parents=True)
    names = [f"part/{n}.html" for n in range(size - 1)]
    (root / "index.html").write_text(page(*names, *outside))
    for n, name in enumerate(names):
        (root / name).write_text(page("../index.html#top", f"{(n + 1) % len(names)}.html#end"))
    return root


@needs_servers
def test_each_crawler_gets_the_whole_sample_and_never_leaves_it(tmp_path, web):
    outside = web.site({"/": page()})
    root = write_site(tmp_path / "whole", 30, outside("/"))
    content = Content(write_sample(root, "/index.html", 8, tmp_path / "sample"), "/index.html")
    workload = Workload("", "", (), sites=2, https=True)

    results = [
        measure(Entrant(name, 8), workload, content, Path(sys.executable), 120)
        for name in (OURS, "scrapy-redis", "wget2")
    ]

    assert find_problems(results) == []
    assert len(results[0].pages) == 16
    assert outside.hits == []
    assert [result.redis_cpu > 0 for result in results] == [True, True, False]


def test_a_sample_keeps_every_link_and_breaks_none(tmp_path):
    root = write_sample(write_site(tmp_path / "whole", 30), "/index.html", 8, tmp_path / "sample")
    hrefs = [part.split('"')[0] for part in (root / "index.html").read_text().split('href="')[1:]]
    assert len(hrefs) == 29
    assert {root / href.lstrip("/") for href in hrefs} == set(root.rglob("*.html"))


def result(crawler, pages, cpu=1.0, fault=""):
    return Result(Entrant(crawler, 8), set(pages), 9, cpu, 1, 0, 0, fault)


def test_other_pages_and_unfinished_crawls_are_problems():
    runs = [result(OURS, "abd"), result("a", "abc"), result("b", "abc")]
    assert find_problems([*runs, result("c", "a", fault="stopped after 9 s")]) == [
        "dd-crawler missed 1 pages, such as c",
        "dd-crawler also got 1 pages, such as d",
        "c stopped after 9 s",
    ]
    assert find_problems([result("a", "")]) == ["a got no pages"]


def test_the_lead_counts_redis():
    rows = table([result(OURS, "ab", cpu=1), result("rival", "ab", cpu=5)], by_wall_clock=False)
    assert "3.00x" in rows.splitlines()[-1]
