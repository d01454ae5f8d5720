"""What the model learns from one page. Workers that apply the same updates have one model."""

from dataclasses import dataclass, fields
from typing import Self

import msgpack

from dd_crawler.focus.model.odds import MAX_LOG_ODDS

LONGEST_TEXT = 6000  # words
# A page's role. A seed that was not given as an example may or may not be on the topic.
PAGE, SEED, EXAMPLE = range(3)


@dataclass(slots=True)
class ModelUpdate:
    """The order of the fields is stored in Redis: add new ones at the end."""

    score: float
    prior: float = 0  # log-odds by the user's keywords, label or classifier alone
    role: int = PAGE
    evidence: bytes = b""  # of the link that led to the page
    stems: bytes = b""  # as uint32, if the page's words are to be trained on
    probed: bytes = b""  # stems as uint32, which the classifier was asked about
    probed_weights: bytes = b""  # and its answers, as float32
    is_hub_reward: bool = False  # `score` is then the reward of the page's best new links
    ends_batch: bool = False  # it is the last of those that a worker logged together

    @classmethod
    def of_example(cls, is_wanted: bool, stems: bytes = b"") -> Self:
        return cls(
            float(is_wanted), MAX_LOG_ODDS if is_wanted else -MAX_LOG_ODDS, EXAMPLE, stems=stems
        )

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([getattr(self, name) for name in _FIELDS])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed))


_FIELDS = [field.name for field in fields(ModelUpdate)]
