"""All that a crawl knows of its topic and its links: the state that workers share."""

from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, Self

import numpy as np

from dd_crawler.scoring import evidence as evidences
from dd_crawler.scoring.deepdeep import DeepDeepModel
from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lessons import EXAMPLE, Lesson
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.link_model import LinkModel, score_of
from dd_crawler.scoring.model_files import Stored, dense, sparse
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.topic import Topic
from dd_crawler.scoring.words import Array

KIND = "link model"
_BEST_LINKS = 3  # of a page, whose mean is its worth as a hub


@dataclass
class Aim:
    """What the user asked for."""

    keywords: list[str] = field(default_factory=list)
    # Whether each example is wanted, by the hex fingerprint of its URL or text.
    examples: dict[str, bool] = field(default_factory=dict)
    from_seeds: bool = False
    has_classifier: bool = False
    learns_links: bool = True
    learns_topic: bool = True

    @property
    def has_topic(self) -> bool:
        """Whether the model scores pages by itself."""
        return bool(self.keywords or self.examples or self.from_seeds)


class Focus:
    def __init__(self, aim: Aim, given: DeepDeepModel | None = None) -> None:
        self.aim = aim
        self.given = given
        self.learnt = 0  # pages
        self.lifts = Lifts()
        self.links = LinkModel(self.lifts)
        self.topic = Topic(Keywords(aim.keywords) if aim.keywords else None, self.lifts)

    @property
    def keeps_evidence(self) -> bool:
        """A deep-deep model that is used as it stands scores each link once, on sight."""
        return self.aim.learns_links or not self.given

    @property
    def missing_examples(self) -> int:
        return len(self.aim.examples) - int((self.topic.sample.filled["role"] == EXAMPLE).sum())

    def learn(self, lessons: list[Lesson]) -> None:
        self.learnt += sum(not lesson.is_of_links for lesson in lessons)
        links = self.links if self.aim.learns_links else None
        for regression, is_of_links in ((self.links.page, False), (self.links.beyond, True)):
            led = [one for one in lessons if one.evidence and one.is_of_links == is_of_links]
            if links and led:
                evidence = evidences.unpack([lesson.evidence for lesson in led])
                links.learn(regression, evidence, [lesson.score for lesson in led])
        texts = [(np.frombuffer(one.text, "<u4"), one) for one in lessons if one.text]
        for text, lesson in texts:
            self.topic.sample.add(text, lesson.verdict, lesson.role)
            if lesson.probed:
                probed = np.frombuffer(lesson.probed, "<u4")
                self.lifts.tell(probed, np.frombuffer(lesson.lifts, "<f4"))
        self.topic.refresh(now=any(lesson.role == EXAMPLE for lesson in lessons))
        if links:
            for text, lesson in texts:
                links.lexicon.learn(text, lesson.score, self.lifts)

    def weigh(self, readings: list[Reading]) -> tuple[Array, list[Lesson]]:
        """The evidence of all these pages' links, in order, each with its score as `merit`; and
        the lessons of how good the pages were as hubs."""
        parts = [page.evidence(self._score_of(page), self.lifts) for page in readings]
        evidence = evidences.unpack([part.tobytes() for part in parts]).copy()
        worth = self.links.worth(evidence)
        evidence["merit"] = score_of(worth)
        lessons, values = [], iter(worth.tolist())
        for page in readings:
            links = zip(page.links, islice(values, len(page.links)), strict=True)
            new = sorted(value for link, value in links if link.url in page.first_seen)
            if page.own and page.score is not None and self.aim.learns_links:
                beyond = sum(new[-_BEST_LINKS:]) / _BEST_LINKS
                lessons.append(Lesson(beyond, evidence=page.own, is_of_links=True))
        return evidence, lessons

    def _score_of(self, page: Reading) -> float:
        return self.topic.score(page.text, None) if page.score is None else page.score

    def _arrays(self) -> dict[str, Array]:
        """Every array that is learnt, by its name in a model file."""
        links, topic = self.links, self.topic
        parts = {"lifts": self.lifts, "topic": topic, "sample": topic.sample}
        parts |= {"lexicon": links.lexicon, "page": links.page, "beyond": links.beyond}
        arrays = {
            f"{owner}.{name}": value
            for owner, part in parts.items()
            for name, value in vars(part).items()
            if isinstance(value, np.ndarray) and not name.startswith("_")
        }
        return arrays | ({"given": self.given.weights} if self.given else {})

    def store(self) -> Stored:
        about: dict[str, Any] = {"aim": asdict(self.aim), "learnt": self.learnt}
        about |= {"given": self.given.about} if self.given else {}
        return Stored(KIND, about, sparse(self._arrays()))

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        about = stored.about
        focus = cls(
            Aim(**about["aim"]), DeepDeepModel(about["given"]) if "given" in about else None
        )
        focus.learnt = about["learnt"]
        dense(stored.arrays, focus._arrays())
        return focus
