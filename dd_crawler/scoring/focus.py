"""All that a crawl knows of its topic and its links: the state that workers share."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from dd_crawler.scoring import evidence as evidences
from dd_crawler.scoring.deepdeep import DeepDeepModel
from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lessons import Lesson
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.link_model import LinkModel
from dd_crawler.scoring.model_files import Stored, dense, sparse
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.topic import Topic
from dd_crawler.scoring.words import Array, bag_of

KIND = "link model"


@dataclass
class Aim:
    """What the user asked for."""

    keywords: list[str] = field(default_factory=list)
    # Whether each example is wanted, by the hex fingerprint of its URL or text.
    examples: dict[str, bool] = field(default_factory=dict)
    from_seeds: bool = False
    has_classifier: bool = False
    learns: bool = True

    @property
    def has_topic(self) -> bool:
        """Whether the model scores pages by itself."""
        return bool(self.keywords or self.examples or self.from_seeds)


class Focus:
    def __init__(self, aim: Aim, given: DeepDeepModel | None = None) -> None:
        self.aim = aim
        self.given = given
        self.learnt = 0  # lessons
        self.lifts = Lifts()
        self.links = LinkModel(self.lifts)
        self.topic: Topic | None = None
        if aim.has_topic:
            self.topic = Topic(Keywords(aim.keywords) if aim.keywords else None, self.lifts)
            self.topic.fit()

    @property
    def keeps_evidence(self) -> bool:
        """A deep-deep model that is used as it stands scores each link once, on sight."""
        return self.aim.learns or not self.given

    def learn(self, lessons: list[Lesson]) -> None:
        self.learnt += len(lessons)
        if led := [lesson for lesson in lessons if lesson.evidence and not lesson.is_example]:
            records = evidences.unpack([lesson.evidence for lesson in led])
            self.links.learn_links(records, np.array([lesson.score for lesson in led]))
        texts = [(np.frombuffer(x.text, "<u4"), x) for x in lessons if x.text]
        for text, lesson in texts:
            if self.topic:
                self.topic.add(bag_of(text), lesson.verdict, lesson.is_example)
            else:
                probed = np.frombuffer(lesson.probed, "<u4")
                self.lifts.set(probed, np.frombuffer(lesson.lifts, "<f4"))
                self.lifts.calibrate(bag_of(text), lesson.score)
        if self.topic:
            self.topic.refresh()
        for text, lesson in texts:
            self.links.learn_words(text, lesson.score)

    def weigh(self, readings: list[Reading]) -> Array:
        """The evidence of all these pages' links, in order, each with its score as `merit`."""
        evidence = np.concatenate(
            [
                page.evidence(
                    self.lifts.guess(page.bag) if page.score is None else page.score, self.lifts
                )
                for page in readings
            ],
            dtype=evidences.EVIDENCE,
        )
        evidence["merit"] = self.links.score(evidence)
        return evidence

    def _arrays(self) -> dict[str, Array]:
        owners = {"lifts": self.lifts, "links": self.links, "topic": self.topic}
        owners |= {"traits": self.links.traits, "routes": self.links.routes}  # type: ignore[dict-item]
        return {
            f"{owner}.{name}": value
            for owner, part in owners.items()
            for name, value in (vars(part) if part else {}).items()
            if isinstance(value, np.ndarray) and not name.startswith("_")
        }

    def store(self) -> Stored:
        about: dict[str, Any] = {"aim": asdict(self.aim), "learnt": self.learnt}
        arrays = self._arrays()
        if self.given:
            about["given"], arrays["given"] = self.given.about, self.given.weights
        return Stored(KIND, about, sparse(arrays))

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        about = stored.about
        given = DeepDeepModel(about["given"]) if "given" in about else None
        focus = cls(Aim(**about["aim"]), given)
        focus.learnt = about["learnt"]
        dense(stored.arrays, focus._arrays() | ({"given": given.weights} if given else {}))
        return focus
