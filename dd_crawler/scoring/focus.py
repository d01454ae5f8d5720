"""All that a crawl knows of its topic and its links: the state that workers share."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from dd_crawler.scoring import evidence as evidences
from dd_crawler.scoring.deepdeep import DeepDeepModel
from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lessons import Lesson
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.link_model import K, LinkModel, keys_of
from dd_crawler.scoring.model_files import Stored, dense, sparse
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.topic import Topic
from dd_crawler.scoring.words import Array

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
        self.topic = Topic(Keywords(aim.keywords) if aim.keywords else None, self.lifts)

    @property
    def keeps_evidence(self) -> bool:
        """A deep-deep model that is used as it stands scores each link once, on sight."""
        return self.aim.learns or not self.given

    def learn(self, lessons: list[Lesson]) -> None:
        self.learnt += sum(not lesson.is_of_links for lesson in lessons)
        for regression, is_of_links in ((self.links.page, False), (self.links.beyond, True)):
            if led := [x for x in lessons if x.evidence and x.is_of_links == is_of_links]:
                records = evidences.unpack([lesson.evidence for lesson in led])
                scores = [lesson.score for lesson in led]
                regression.learn(self.links.features(records), keys_of(records), scores)
        texts = [(np.frombuffer(x.text, "<u4"), x) for x in lessons if x.text]
        for text, lesson in texts:
            self.topic.sample.add(text, lesson.verdict, lesson.is_example)
            if lesson.probed:
                probed = np.frombuffer(lesson.probed, "<u4")
                self.lifts.tell(probed, np.frombuffer(lesson.lifts, "<f4"))
        self.topic.refresh()
        for text, lesson in texts:
            self.links.learn_words(text, lesson.score)

    def weigh(self, readings: list[Reading]) -> Array:
        """The evidence of all these pages' links, in order, each with its score as `merit`."""
        evidence = np.concatenate(
            [
                page.evidence(
                    self.topic.score(page.words, None) if page.score is None else page.score,
                    self.lifts,
                )
                for page in readings
            ],
            dtype=evidences.EVIDENCE,
        )
        worth = self.links.worth(evidence)
        evidence["merit"] = worth ** K["pow"] * K["scale"]
        lessons, values = [], iter(worth.tolist())
        for page in readings:
            new = [v for link, v in zip(page.links, values) if link.url in page.first_seen]  # noqa: B905
            if page.own:
                top = int(K["top"])
                lessons.append(
                    Lesson(sum(sorted(new)[-top:]) / top, evidence=page.own, is_of_links=True)
                )
        return evidence, lessons

    def _arrays(self) -> dict[str, Array]:
        owners = {"lifts": self.lifts, "links": self.links, "topic": self.topic}
        owners |= {"sample": self.topic.sample}
        owners |= {"page": self.links.page, "beyond": self.links.beyond}  # type: ignore[dict-item]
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
