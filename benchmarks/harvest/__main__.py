"""Crawls for a topic in each of several orders, and prints the harvest of each.

The budget is the number of pages in the topic, and harvest is the share of the first requests, up
to that budget, that fetched one of them. Each crawl starts from three pages of the topic, with 8
requests in flight. A classifier is fitted on 20 pages of the topic and 200 others. The
universities' crawls start from four home pages. Precision and recall are of the pages that the
crawler called relevant, among those that it fetched.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import joblib
import numpy as np

from benchmarks import sites
from benchmarks.harvest import webs
from benchmarks.harvest.answers import ANSWERS, scores_after_answers
from benchmarks.harvest.chart import chart
from benchmarks.harvest.runs import ORDERS, crawl, crawl4ai, distances_to
from benchmarks.harvest.universities import serve_universities
from benchmarks.nginx import serve

WEBS = ("encyclopedia", "other-topics", "universities", "generated", "other-generated", "kernel")
_STEPS = 20


@contextmanager
def _served(name: str, options: argparse.Namespace, folder: Path) -> Iterator[webs.Pages]:
    root = folder / "pages"
    if name == "kernel":
        with serve(sites.manual("kernel"), folder) as web:
            yield webs.kernel(web.origins[0])
    elif name == "universities":
        with serve_universities(options.universities) as pages:
            yield pages
    elif name.endswith("generated"):
        with serve(root / "$host", folder, sites=webs.GENERATED_SITES) as web:
            pages = webs.generated(web.origins, range(2) if name == "generated" else range(2, 5))
            for url in pages.urls:
                file = root / f"{urlsplit(url).hostname}{urlsplit(url).path}.html"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(pages.html_of(url))
            yield pages
    else:
        articles = sites.read_corpus(options.corpus)
        topics = webs.TUNING_TOPICS if name == "encyclopedia" else webs.OTHER_TOPICS
        with serve(sites.write_articles(articles, root), folder) as web:
            yield webs.encyclopedia(articles, web.origins[0], topics)


def _scope(name: str) -> dict[str, object]:
    """The manual links to the public web, and the other sites only to each other."""
    if name == "universities":
        return {"ALLOWED_NETWORKS": "127.0.0.1/32", "ALLOW_URLS": r"^http://[^/]+\.localhost:"}
    return {"ALLOWED_NETWORKS": "127.0.1.0/24"} if "generated" in name else {"DOMAIN_LIMIT": 1}


def _precision_and_recall(scores: dict[str, float | None], topic: webs.Topic) -> list[float]:
    called = {url for url, score in scores.items() if (score or 0) >= 0.5}
    right = len(called & topic.relevant)
    return [right / max(1, len(called)), right / max(1, len(topic.relevant & scores.keys()))]


def _curves(
    name: str,
    pages: webs.Pages,
    topic: webs.Topic,
    folder: Path,
    options: argparse.Namespace,
    quality: dict[str, list[list[float]]],
) -> dict[str, np.ndarray]:
    """For each order, the share of the topic found at each step of the budget: the draws' mean.

    Each crawl's precision and recall are added to `quality`.
    """
    given = {key: folder / key for key in ("seeds", "page_clf", "distances")}
    if "oracle" in options.orders:
        given["distances"].write_text(json.dumps(distances_to(topic, pages)))
    budget = len(topic.relevant)
    curves = {order: np.zeros(_STEPS + 1) for order in _orders(name, options)}
    for number in range(options.draws):
        seeds, classifier = pages.draw(topic, number)
        given["seeds"].write_text("\n".join(seeds))
        joblib.dump(classifier, given["page_clf"])
        for order in curves:
            arguments = {**given, "keywords": topic.keywords, "topic": topic.sentence}
            if order == "crawl4ai":
                crawled = crawl4ai(options.rivals_python, seeds[0], topic.keywords, budget)
            else:
                crawled = crawl(ORDERS[order], arguments, _scope(name), budget, options.defaults)
            found = np.cumsum([0, *(url in topic.relevant for url in crawled.urls)])
            steps = np.linspace(0, budget, _STEPS + 1)
            curves[order] += np.interp(steps, range(len(found)), found) / budget / options.draws
            if ORDERS[order].spider == "deepdeep":
                quality[order].append(_precision_and_recall(crawled.scores, topic))
            if crawled.model:
                scores = scores_after_answers(crawled.model, crawled.urls, pages, topic)
                quality[f"topic, {ANSWERS} answers"].append(_precision_and_recall(scores, topic))
    return curves


def _orders(name: str, options: argparse.Namespace) -> list[str]:
    """Made-up words have no sentence, and Crawl4AI is run on webs of one site."""
    left_out = {"topic", "topic+page_clf"} if "generated" in name else set()
    if "generated" in name or name == "universities" or not options.rivals_python.exists():
        left_out.add("crawl4ai")
    return [order for order in options.orders if order not in left_out]


def _row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def main() -> None:
    options = _parse_arguments()
    means = {}
    for name in options.webs:
        print(f"\n### {name}\n")
        orders = _orders(name, options)
        _row("topic", "pages", *orders)
        _row(*["---"] * (len(orders) + 2))
        by_topic, quality = [], defaultdict(list)
        with (
            TemporaryDirectory(prefix="dd-harvest-") as folder,
            _served(name, options, Path(folder)) as pages,
        ):
            for topic in pages.topics:
                curves = _curves(name, pages, topic, Path(folder), options, quality)
                by_topic.append(curves)
                _row(topic.name, len(topic.relevant), *(curve[-1] for curve in curves.values()))
        means[name] = {order: np.mean([c[order] for c in by_topic], 0) for order in orders}
        _row("mean", "", *(f"{curve[-1]:.3f}" for curve in means[name].values()))
        print()
        for order, pairs in quality.items():
            print("{}: precision {:.3f}, recall {:.3f}".format(order, *np.mean(pairs, 0)))
    if options.svg:
        options.svg.write_text(chart(means))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.harvest", description=__doc__)
    add = parser.add_argument
    add("webs", nargs="+", choices=WEBS, help="the first two are the encyclopedia's")
    add("--corpus", type=Path, help="encyclopedia.jsonl.xz")
    add("--universities", type=Path, help="universities.jsonl.xz")
    add(
        "--rivals-python",
        type=Path,
        default=Path(".venv-rivals/bin/python").absolute(),
        help="with Crawl4AI, which is left out if there is no such file",
    )
    add("--orders", nargs="+", choices=ORDERS, default=list(ORDERS), help="default: all")
    add("--draws", type=int, default=3, help="of seeds and classifier, for each topic (3)")
    add("--defaults", action="store_true", help="keep the crawler's own concurrency and delay")
    add("--svg", type=Path, help="draw the curves in this file")
    options = parser.parse_args()
    if not options.corpus and set(options.webs) & set(WEBS[:2]):
        parser.error("the encyclopedia needs --corpus")
    if not options.universities and "universities" in options.webs:
        parser.error("the universities need --universities")
    return options


if __name__ == "__main__":
    main()
