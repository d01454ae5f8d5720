"""What the user asked for."""

from dataclasses import dataclass, field
from typing import Any, Self

# Each field by its name in model files and in Redis. Those names must never change.
_STORED_NAMES = {
    "keywords": "keywords",
    "examples": "examples",
    "from_seeds": "from_seeds",
    "has_classifier": "has_classifier",
    "learns_links": "learns_links",
    "learns_topic": "learns_topic",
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

    @property
    def has_topic(self) -> bool:
        """Whether the model scores pages by itself."""
        return bool(self.keywords or self.examples or self.from_seeds)

    def to_stored(self) -> dict[str, Any]:
        return {stored: getattr(self, name) for stored, name in _STORED_NAMES.items()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(**{_STORED_NAMES[name]: value for name, value in stored.items()})
