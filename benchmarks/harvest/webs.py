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
# Each topic's keywords and sentence. Of the encyclopedia's, the model was tuned on these alone.
TUNING_TOPICS = {
    "Science.Biology.Birds": (
        "bird, feather, nest, beak, plumage",
        "birds: their species, behaviour and habitats",
    ),
    "Music": (
        "music, song, album, composer, instrument",
        "music, musicians, musical styles and instruments",
    ),
    "Religion": (
        "religion, god, church, faith, worship",
        "religions, gods, myths and religious beliefs",
    ),
    "Science.Physics": (
        "physics, energy, particle, quantum, gravity",
        "physics, astronomy and space flight",
    ),
}
OTHER_TOPICS = {
    "Science.Chemistry": (
        "chemistry, chemical, compound, molecule, element",
        "chemistry: chemical elements, compounds and reactions",
    ),
    "Mathematics": (
        "mathematics, theorem, algebra, geometry, equation",
        "mathematics, mathematical ideas and mathematicians",
    ),
    "Science.Biology.Mammals": (
        "mammal, fur, herd, cub, primate",
        "mammals: their species, behaviour and habitats",
    ),
    "IT": (
        "computer, software, internet, programming, data",
        "computers, software, the internet and video games",
    ),
    "Science.Biology.Health_and_medicine": (
        "disease, medicine, patient, symptom, infection",
        "health, diseases, medicine and the human body",
    ),
    "Language_and_literature": (
        "language, literature, novel, poem, grammar",
        "languages, literature, books and poetry",
    ),
}
UNIVERSITY_TOPICS = {
    "course": (
        "course, syllabus, homework, lecture, exam",
        "the home page of a university course, with its syllabus, lectures and homework",
    ),
    "faculty": (
        "professor, research, publications, faculty, ph.d",
        "the home page of a professor, with research interests and publications",
    ),
}
KERNEL_TOPICS = {
    "networking": (
        "network, packet, socket, ethernet, tcp",
        "computer networking in the Linux kernel: protocols and network drivers",
    ),
    "filesystems": (
        "filesystem, inode, mount, directory, superblock",
        "file systems in the Linux kernel",
    ),
}


@dataclass(frozen=True)
class Topic:
    name: str
    keywords: str
    sentence: str
    relevant: set[str]


@dataclass(frozen=True)
class Pages:
    """A web as it is served."""

    urls: list[str]
    html_of: Callable[[str], str]
    topics: list[Topic]
    seeds: list[str] | None = None  # by default, three pages of the topic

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
        return self.seeds or wanted[:3], classifier.fit(
            texts, [1] * len(wanted) + [0] * len(others)
        )


def encyclopedia(
    articles: list[sites.Article], origin: str, topics_by_name: dict[str, tuple[str, str]]
) -> Pages:
    html = {origin + article.path: article.html for article in articles}
    topics = [
        Topic(name, *words, {origin + a.path for a in articles if name in a.topics})
        for name, words in topics_by_name.items()
    ]
    return Pages(list(html), html.__getitem__, topics)


def kernel(origin: str) -> Pages:
    root = sites.manual("kernel")
    files: dict[str, Path] = {
        f"{origin}/{quote(str(file.relative_to(root)))}": file
        for file in sorted(root.rglob("*.html"))
    }
    topics = [
        Topic(name, *words, {url for url in files if url.startswith(f"{origin}/{name}/")})
        for name, words in KERNEL_TOPICS.items()
    ]
    return Pages(list(files), lambda url: files[url].read_text(encoding="utf-8"), topics)


def generated(origins: list[str], numbers: range = range(2)) -> Pages:
    """Its words are made up, so its topics have no sentence."""
    html, topic_of, keywords = generate(origins)
    topics = [
        Topic(f"topic {n}", ", ".join(keywords[n]), "", {u for u, t in topic_of.items() if t == n})
        for n in numbers
    ]
    return Pages(list(html), html.__getitem__, topics)
