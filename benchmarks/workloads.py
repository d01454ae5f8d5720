"""What the speed benchmark crawls, and with which crawlers."""

import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sites
from benchmarks.crawlers import OURS


@dataclass(frozen=True)
class Workload:
    title: str
    source: str  # a manual, or "encyclopedia"
    crawlers: tuple[str, ...]
    sites: int = 1
    sample: int = 0  # pages a site; 0 is all of them
    https: bool = False
    latency: float = 0
    per_site: int = 16
    delay: float = 0
    # Each crawler runs at each of these. With none, every site is kept busy.
    concurrencies: tuple[int, ...] = ()
    workers: tuple[int, ...] = (1,)
    by_wall_clock: bool = False
    topic: str = ""  # dd-crawler is given this sentence, and no classifier
    keywords: str = ""  # or these


_HEADLINE = (OURS, "scrapling")
_HTTPS = " over HTTPS with gzip, items gzipped"
_ALL = (OURS, "scrapling", "scrapy-redis", "scrapy", "crawlee", "wget2")
_TO_MARKDOWN = (f"{OURS}+export", "scrapling+trafilatura", "crawl4ai")
_PAIR = (OURS, "scrapy-redis", "wget2")

WORKLOADS = {
    "small": Workload("PostgreSQL manual", "postgresql", _HEADLINE, sites=9),
    "small-https": Workload(f"PostgreSQL manual{_HTTPS}", "postgresql", _HEADLINE, 9, https=True),
    "links": Workload("Python manual", "python", _HEADLINE, sites=20),
    "links-https": Workload(f"Python manual{_HTTPS}", "python", _HEADLINE, 20, https=True),
    "django": Workload("Django manual", "django", _HEADLINE, sites=20),
    "java": Workload("Java API", "java", _HEADLINE),
    "sqlite": Workload("SQLite manual", "sqlite", _HEADLINE, sites=14),
    "apache": Workload("Apache manual", "apache", _HEADLINE, sites=4),
    "git": Workload("Git manual", "git", _HEADLINE, sites=50),
    "libstdc++": Workload("libstdc++ manual and API", "libstdc++", _HEADLINE, sites=3),
    "markdown": Workload("Django manual to Markdown", "django", _TO_MARKDOWN, sites=2),
    "markdown-small": Workload("PostgreSQL manual to Markdown", "postgresql", _TO_MARKDOWN, 2),
    "markdown-links": Workload("Python manual to Markdown", "python", _TO_MARKDOWN),
    "postgresql4": Workload("PostgreSQL manual", "postgresql", _ALL, sites=4),
    "python": Workload(
        "Python manual", "python", (OURS, "scrapy-redis", "scrapy-redis-tuned", "crawlee", "wget2")
    ),
    "kernel": Workload("Kernel manual", "kernel", _PAIR, sample=1000),
    "encyclopedia": Workload(
        "Encyclopedia; dd-crawler scores and learns, the others do not", "encyclopedia", _PAIR
    ),
    "keywords": Workload(
        "Encyclopedia; dd-crawler scores by keywords and learns, scrapy-redis does not score",
        "encyclopedia",
        (OURS, "scrapy-redis"),
        keywords="bird, feather, nest, beak, plumage",
    ),
    "topic": Workload(
        "Encyclopedia; dd-crawler scores by a sentence, scrapy-redis does not score",
        "encyclopedia",
        (OURS, "scrapy-redis"),
        topic="birds: their species, behaviour and habitats",
    ),
    "slow-sites": Workload(
        "Small pages that come after 200 ms, at dd-crawler's default politeness",
        "postgresql",
        (OURS, "scrapy-redis"),
        sites=2000,
        sample=3,
        latency=0.2,
        per_site=4,
        delay=0.25,
        concurrencies=(200, 1000),
        by_wall_clock=True,
    ),
    "workers": Workload(
        "PostgreSQL manual, two workers against one",
        "postgresql",
        (OURS,),
        sites=8,
        workers=(1, 2),
        by_wall_clock=True,
    ),
}

_TOPIC = "Science.Biology.Birds"


@dataclass(frozen=True)
class Content:
    """A workload's pages, ready to serve."""

    root: Path
    start: str
    page_clf: Path | None = None


def prepare(workload: Workload, corpus: Path | None, folder: Path) -> Content:
    if workload.source == "encyclopedia":
        assert corpus
        content = _encyclopedia(corpus, folder)
    else:
        content = Content(sites.manual(workload.source), "/index.html")
    if not workload.sample:
        return content
    root = sites.write_sample(content.root, content.start, workload.sample, folder / "sample")
    return Content(root, content.start, content.page_clf)


def _encyclopedia(corpus: Path, folder: Path) -> Content:
    import html_text
    import joblib
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    articles = sites.read_corpus(corpus)
    draw = random.Random(0)
    relevant = draw.sample([article for article in articles if _TOPIC in article.topics], 20)
    others = draw.sample([article for article in articles if _TOPIC not in article.topics], 200)
    model = make_pipeline(
        TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english"),
        LogisticRegression(C=30, class_weight="balanced"),
    )
    texts = [html_text.extract_text(article.html) for article in relevant + others]
    model.fit(texts, [1] * len(relevant) + [0] * len(others))
    page_clf = folder / "page_clf.joblib"
    joblib.dump(model, page_clf)
    return Content(sites.write_articles(articles, folder / "pages"), relevant[0].path, page_clf)
