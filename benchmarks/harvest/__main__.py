"""Crawls for a topic in each of several orders, and prints the harvest of each.

The budget is the number of pages in the topic, and harvest is the share of the first requests, up
to that budget, that fetched one of them. Each crawl starts from three pages of the topic, with 8
requests in flight. A classifier is fitted on 20 pages of the topic and 200 others.
"""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import joblib
import numpy as np

from benchmarks import sites
from benchmarks.harvest import webs
from benchmarks.harvest.chart import chart
from benchmarks.harvest.runs import ORDERS, crawl, distances_to
from benchmarks.nginx import serve

WEBS = ("encyclopedia", "other-topics", "generated", "kernel")
_STEPS = 20


@contextmanager
def _served(name: str, corpus: Path, folder: Path) -> Iterator[webs.Pages]:
    root = folder / "pages"
    if name == "kernel":
        with serve(sites.manual("kernel"), folder) as web:
            yield webs.kernel(web.origins[0])
    elif name == "generated":
        with serve(root / "$host", folder, sites=webs.GENERATED_SITES) as web:
            pages = webs.generated(web.origins)
            for url in pages.urls:
                file = root / f"{urlsplit(url).hostname}{urlsplit(url).path}.html"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(pages.html_of(url))
            yield pages
    else:
        articles = sites.read_corpus(corpus)
        keywords = webs.TUNING_TOPICS if name == "encyclopedia" else webs.OTHER_TOPICS
        with serve(sites.write_articles(articles, root), folder) as web:
            yield webs.encyclopedia(articles, web.origins[0], keywords)


def _curves(
    name: str, pages: webs.Pages, topic: webs.Topic, folder: Path, options: argparse.Namespace
) -> dict[str, np.ndarray]:
    """For each order, the share of the topic found at each step of the budget: the draws' mean."""
    given = {key: folder / key for key in ("seeds", "page_clf", "distances")}
    # The manual links to the public web, and the generated sites only to each other.
    scope = {"ALLOWED_NETWORKS": "127.0.1.0/24"} if name == "generated" else {"DOMAIN_LIMIT": 1}
    if "oracle" in options.orders:
        given["distances"].write_text(json.dumps(distances_to(topic, pages)))
    budget = len(topic.relevant)
    curves = {order: np.zeros(_STEPS + 1) for order in options.orders}
    for number in range(options.draws):
        seeds, classifier = pages.draw(topic, number)
        given["seeds"].write_text("\n".join(seeds))
        joblib.dump(classifier, given["page_clf"])
        for order in options.orders:
            arguments = {**given, "keywords": topic.keywords}
            urls = crawl(ORDERS[order], arguments, scope, budget, options.defaults)
            found = np.cumsum([0, *(url in topic.relevant for url in urls)])
            steps = np.linspace(0, budget, _STEPS + 1)
            curves[order] += np.interp(steps, range(len(found)), found) / budget / options.draws
    return curves


def _row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")


def main() -> None:
    options = _parse_arguments()
    means = {}
    for name in options.webs:
        print(f"\n### {name}\n")
        _row("topic", "pages", *options.orders)
        _row(*["---"] * (len(options.orders) + 2))
        by_topic = []
        with (
            TemporaryDirectory(prefix="dd-harvest-") as folder,
            _served(name, options.corpus, Path(folder)) as pages,
        ):
            for topic in pages.topics:
                by_topic.append(curves := _curves(name, pages, topic, Path(folder), options))
                _row(topic.name, len(topic.relevant), *(curve[-1] for curve in curves.values()))
        means[name] = {order: np.mean([c[order] for c in by_topic], 0) for order in options.orders}
        _row("mean", "", *(f"{curve[-1]:.3f}" for curve in means[name].values()))
    if options.svg:
        options.svg.write_text(chart(means))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.harvest", description=__doc__)
    add = parser.add_argument
    add("webs", nargs="+", choices=WEBS, help="the first two are the encyclopedia's")
    add("--corpus", type=Path, help="encyclopedia.jsonl.xz")
    add("--orders", nargs="+", choices=ORDERS, default=list(ORDERS), help="default: all")
    add("--draws", type=int, default=3, help="of seeds and classifier, for each topic (3)")
    add("--defaults", action="store_true", help="keep the crawler's own concurrency and delay")
    add("--svg", type=Path, help="draw the curves in this file")
    options = parser.parse_args()
    if not options.corpus and set(options.webs) & set(WEBS[:2]):
        parser.error("the encyclopedia needs --corpus")
    return options


if __name__ == "__main__":
    main()
