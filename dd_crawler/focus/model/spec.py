"""What the user asked for."""

from dataclasses import dataclass, field
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

from dd_crawler.focus.model.description import Description

# Each plain field by its name in model files and in Redis. Those names must never change.
_STORED_NAMES = {
    "keywords": "keywords",
    "examples": "examples",
    "from_seeds": "from_seeds",
    "has_classifier": "has_classifier",
    "learns_links": "learns_links",
    "learns_topic": "learns_topic",
    "earlier": "earlier",
}


@dataclass
class TopicSpec:
    keywords: list[str] = field(default_factory=list)
    # Whether each example is wanted, by the hex fingerprint of its URL or text.
    examples: dict[str, bool] = field(default_factory=dict)
    from_seeds: bool = False
    has_classifier: bool = False
    learns_links: bool = True
    learns_topic: bool = True
    description: Description | None = None
    earlier: list[str] = field(default_factory=list)  # the `digests` from before any change

    @property
    def has_words(self) -> bool:
        """Whether the user has said what the topic is, and not only shown it."""
        return bool(self.keywords or self.description)

    @property
    def has_topic(self) -> bool:
        return bool(self.has_words or self.examples or self.from_seeds)

    @property
    def needs_classifier(self) -> bool:
        """Whether only a worker that has the user's classifier can score pages."""
        return self.has_classifier and bool(self.description or not self.has_topic)

    def digests(self) -> dict[str, str]:
        """A hash of each argument that was given, by its name."""
        given = {"keywords": sorted(self.keywords), "examples": sorted(self.examples.items())}
        if self.description:
            given["topic"] = [self.description.wanted]
            given["not_topic"] = [self.description.unwanted] if self.description.unwanted else []
        return {n: xxh3_64_hexdigest(ascii((n, v)).encode()) for n, v in given.items() if v}

    def to_stored(self) -> dict[str, Any]:
        stored = {stored: getattr(self, name) for stored, name in _STORED_NAMES.items()}
        return stored | ({"description": self.description.to_stored()} if self.description else {})

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        plain = {name: stored[key] for key, name in _STORED_NAMES.items() if key in stored}
        described = stored.get("description")
        return cls(**plain, description=Description(*described) if described else None)
