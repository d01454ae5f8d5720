"""Pages that are about birds, or about something else."""

import random
import time
from functools import cache

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import score_pages

SUBJECTS = {
    "birds": "bird feather nest beak plumage wing song migration chick flock",
    "cars": "engine wheel brake garage diesel gearbox sedan tyre driver motorway",
    "food": "recipe oven butter garlic noodle pastry simmer flour kitchen supper",
}
_FILLER = "the of and to in for with on how why new first year people time way about after from"


@cache
def prose(subject, seed=0, length=120, without=""):
    draw = random.Random(f"{subject} {seed}")
    own = [word for word in SUBJECTS[subject].split() if word not in without.split()]
    return " ".join(
        draw.choice(own if draw.random() < 0.3 else _FILLER.split()) for _ in range(length)
    )


def subject_of(number):
    return "birds" if number % 6 == 0 else ("cars", "food")[number % 2]


def magazine(size=240):
    """Pages /0 to /size-1, of which a sixth are about birds. Only a link's text tells which."""
    pages = {}
    for number in range(size):
        draw = random.Random(number)
        targets = [(number + 1) % size, *draw.sample(range(size), 6), draw.randrange(0, size, 6)]
        links = "".join(
            f'<li><a href="/{n}">{" ".join(draw.sample(SUBJECTS[subject_of(n)].split(), 2))}</a>'
            for n in targets
        )
        pages[f"/{number}"] = f"<p>{prose(subject_of(number), number)}</p><ul>{links}</ul>"
    return pages


def harvest(urls):
    return sum(subject_of(int(url.rpartition("/")[2])) == "birds" for url in urls) / len(urls)


def features_of(html, url="http://example.org/", own=b""):
    page = Page(url, html)
    return PageFeatures(page, list(page.links), own)


def teach(model, html, classifier=None, **where):
    """Have a model score one page and learn from it, as a worker would."""
    features = features_of(html, **where)
    model.learn(score_pages(model, classifier, [features]))
    return features


class BirdCounter:
    """A user's own classifier, which needs no library."""

    def predict_proba(self, pages):
        texts = [page["text"] if isinstance(page, dict) else page for page in pages]
        if any("poison" in text for text in texts):
            raise ValueError("this page breaks the classifier")
        birds = set(SUBJECTS["birds"].split())
        counts = [sum(word in birds for word in text.split()) for text in texts]
        scores = [0.02 + 0.96 * count**2 / (count**2 + 200) for count in counts]
        return [[1 - score, score] for score in scores]


class Sluggard:
    def predict_proba(self, pages):
        time.sleep(0.25 * len(pages))
        return [[0.3, 0.7]] * len(pages)


class UrlReader:
    def predict_proba(self, pages):
        return [[0.1, 0.9] if page["url"].endswith("/1") else [0.9, 0.1] for page in pages]
