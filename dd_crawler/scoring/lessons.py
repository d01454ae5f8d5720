"""What one page teaches. Workers that learn the same lessons have the same model."""

from dataclasses import dataclass, fields
from typing import Self

import msgpack

from dd_crawler.scoring.odds import SUREST

LONGEST_TEXT = 6000  # words
# Roles. A hint is a seed that was not given as an example: it may or may not be of the kind wanted.
PAGE, HINT, EXAMPLE = range(3)


@dataclass(slots=True)
class Lesson:
    score: float
    verdict: float = 0  # log-odds by the user's keywords, label or classifier alone
    role: int = PAGE
    evidence: bytes = b""  # of the link that led to the page
    text: bytes = b""  # its stems as uint32, if it is among the pages whose words are learnt
    probed: bytes = b""  # stems as uint32, which the classifier was asked about
    lifts: bytes = b""  # and its answers, as float32
    is_of_links: bool = False  # `score` is then the worth of the page's best new links
    ends_batch: bool = False  # it is the last of those that a worker logged together

    @classmethod
    def of_example(cls, is_wanted: bool, text: bytes = b"") -> Self:
        return cls(float(is_wanted), SUREST if is_wanted else -SUREST, EXAMPLE, text=text)

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([getattr(self, name) for name in _FIELDS])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed))


_FIELDS = [field.name for field in fields(Lesson)]
