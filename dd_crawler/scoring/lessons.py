"""What one page teaches. Workers that learn the same lessons in order have the same model."""

from dataclasses import dataclass

import msgpack

LONGEST_TEXT = 6000  # words


@dataclass(slots=True)
class Lesson:
    score: float
    verdict: float = (
        0  # of the user's own keywords or labels, which is all that a topic learns from
    )
    is_example: bool = False
    evidence: bytes = b""  # of the link that led to the page
    text: bytes = b""  # its stems as uint32, if it is among the pages whose words are learnt
    probed: bytes = b""  # stems as uint32, which the classifier was asked about
    lifts: bytes = b""  # and its answers, as float32

    is_of_links: bool = False

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([getattr(self, name) for name in self.__slots__])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> "Lesson":
        return cls(*msgpack.unpackb(packed))
