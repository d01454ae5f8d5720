"""What the model learns from one page. Workers that apply the same updates have one model."""

from dataclasses import dataclass, fields
from typing import Any, Self

import msgpack
import numpy as np

from dd_crawler.focus.model.evidence import VECTOR_SIZE
from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.words import Array, BagOfWords, top_terms

LONGEST_TEXT = 6000  # words
# A page's role. A seed that was not given as an example may or may not be on the topic.
PAGE, SEED, EXAMPLE = range(3)
# The kinds of change that a user can make. changes.py makes their updates.
PAGE_LABEL, SITE_LABEL, NEW_TOPIC = "page", "site", "topic"


@dataclass(slots=True)
class ModelUpdate:
    """The order of the fields is stored in Redis: add new ones at the end."""

    score: float
    prior: float = 0  # log-odds by the user's keywords, example or classifier alone
    role: int = PAGE
    evidence: bytes = b""  # of the link that led to the page
    stems: bytes = b""  # as uint32, if the page's words are to be trained on
    probed: bytes = b""  # stems as uint32, which the classifier was asked about
    probed_weights: bytes = b""  # and its answers, as float32
    is_hub_reward: bool = False  # `score` is then the reward of the page's best new links
    ends_batch: bool = False  # it is the last of those that a worker logged together
    vector: bytes = b""  # the page's embedding as float16; it comes with `stems`
    site: int = 0  # hashed as in evidence.CATEGORIES
    linked_sites: bytes = b""  # the other sites that the page links to, hashed, as uint16
    is_seed: bool = False
    language: str = ""
    matched: bytes = b""  # the numbers, as uint16, of keywords that no earlier page had
    change: list[Any] | None = None  # its kind and arguments, if the update is a user's change

    @classmethod
    def of_example(cls, is_wanted: bool, stems: bytes = b"") -> Self:
        prior = MAX_LOG_ODDS if is_wanted else -MAX_LOG_ODDS
        return cls(float(is_wanted), prior, EXAMPLE, stems=stems)

    def add_words(self, stems: Array, vector: Array | None) -> None:
        self.stems = stems.astype("<u4").tobytes()
        self.vector = b"" if vector is None else vector.astype("<f2").tobytes()

    def bag(self) -> BagOfWords:
        return top_terms(np.frombuffer(self.stems, "<u4"))

    def embedding(self) -> Array:
        """All 0 if there is none."""
        return np.frombuffer(self.vector or bytes(2 * VECTOR_SIZE), "<f2")

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([getattr(self, name) for name in _FIELDS])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed))


_FIELDS = [field.name for field in fields(ModelUpdate)]
