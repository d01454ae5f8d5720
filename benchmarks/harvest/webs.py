"""The webs to crawl, their topics, and the seeds and classifier that one draw gives a crawl."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchmarks import sites
from benchmarks.harvest.generated import generate
from dd_crawler.extract.page import Page

GENERATED_SITES = 200
# The model's constants were chosen on these topics of the encyclopedia, and on no others.
TUNING_TOPICS = {
    "Science.Biology.Birds": "bird, feather, nest, beak, plumage",
    "Music": "music, song, album, composer, instrument",
    "Religion": "religion, god, church, faith, worship",
    "Science.Physics": "physics, energy, particle, quantum, gravity",
}
OTHER_TOPICS = {
    "Science.Chemistry": "chemistry, chemical, compound, molecule, element",
    "Mathematics": "mathematics, theorem, algebra, geometry, equation",
    "Science.Biology.Mammals": "mammal, fur, herd, cub, primate",
    "IT": "computer, software, internet, programming, data",
    "Science.Biology.Health_and_medicine": "disease, medicine, patient, symptom, infection",
    "Language_and_literature": "language, literature, novel, poem, grammar",
}
KERNEL_TOPICS = {
    "networking": "network, packet, socket, ethernet, tcp",
    "filesystems": "filesystem, inode, mount, directory, superblock",
}


@dataclass(frozen=True)
class Topic:
    name: str
    keywords: str
    relevant: set[str]


@dataclass(frozen=True)
class Pages:
    """A web as it is served."""

    urls: list[str]
    html_of: Callable[[str], str]
    topics: list[Topic]

    @cached_property
    def links(self) -> dict[str, list[str]]:
        return {url: list(Page(url, self.html_of(url)).links) for url in self.urls}

    def draw(self, topic: Topic, number: int) -> tuple[list[str], Any]:
        """Three seeds, and a classifier fitted on 20 pages of the topic and 200 others."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        draw = random.Random(number)
        wanted = draw.sample([url for url in self.urls if url in topic.relevant], 20)
        others = draw.sample([url for url in self.urls if url not in topic.relevant], 200)
        classifier = make_pipeline(
            TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english"),
            LogisticRegression(C=30, class_weight="balanced"),
        )
        texts = [Page(url, self.html_of(url)).text for url in wanted + others]
        return wanted[:3], classifier.fit(texts, [1] * len(wanted) + [0] * len(others))


def encyclopedia(articles: list[sites.Article], origin: str, keywords: dict[str, str]) -> Pages:
    html = {origin + article.path: article.html for article in articles}
    topics = [
        Topic(name, words, {origin + a.path for a in articles if name in a.topics})
        for name, words in keywords.items()
    ]
    return Pages(list(html), html.__getitem__, topics)


def kernel(origin: str) -> Pages:
    root = sites.manual("kernel")
    files: dict[str, Path] = {
        f"{origin}/{quote(str(file.relative_to(root)))}": file
        for file in sorted(root.rglob("*.html"))
    }
    topics = [
        Topic(name, words, {url for url in files if url.startswith(f"{origin}/{name}/")})
        for name, words in KERNEL_TOPICS.items()
    ]
    return Pages(list(files), lambda url: files[url].read_text(encoding="utf-8"), topics)


def generated(origins: list[str]) -> Pages:
    html, topic_of, keywords = generate(origins)
    topics = [
        Topic(f"topic {n}", ", ".join(keywords[n]), {u for u, t in topic_of.items() if t == n})
        for n in range(2)
    ]
    return Pages(list(html), html.__getitem__, topics)
