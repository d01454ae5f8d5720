"""The harvest benchmark's parts, on a small web."""

import json
from xml.etree import ElementTree

from benchmarks.harvest import webs
from benchmarks.harvest.chart import chart
from benchmarks.harvest.runs import ORDERS, crawl, distances_to


def test_the_oracle_finds_the_generated_webs_articles_behind_their_hubs(web, tmp_path):
    sites = [web.site({}) for _ in range(2)]
    pages = webs.generated([site.url for site in sites])
    for site in sites:
        own = [url for url in pages.urls if url.startswith(site("/"))]
        site.pages.update({url.removeprefix(site.url): pages.html_of(url) for url in own})
    topic = max(pages.topics, key=lambda topic: len(topic.relevant))
    distances = distances_to(topic, pages)
    home = min(topic.relevant).rpartition("/")[0] + "/home"
    assert distances[home] == 3

    given = {"seeds": tmp_path / "seeds", "distances": tmp_path / "distances"}
    given["seeds"].write_text(home)
    given["distances"].write_text(json.dumps(distances))
    urls = crawl(
        ORDERS["oracle"], given, {"ALLOWED_NETWORKS": "127.0.0.0/8"}, 40, defaults=False
    ).urls
    assert len(urls) == 40
    assert len(topic.relevant.intersection(urls)) >= 5


def test_the_chart_has_a_curve_and_a_label_for_each_order():
    svg = ElementTree.fromstring(chart({"web": {"oracle": [0, 0.5, 1], "seeds": [0, 0, 0.5]}}))
    curves = [line.get("points") for line in svg if line.get("points", "").count(" ") == 2]
    assert curves == ["44.0,264.0 164.0,154.0 284.0,44.0", "44.0,264.0 164.0,264.0 284.0,154.0"]
    assert [text.text for text in svg if text.get("text-anchor") == "start"] == [
        "oracle",
        "dd-crawler, seeds only",
    ]
