"""The pages that Redis keeps for a user to look at: a few pools of fixed size, and the labelled."""

import math
import time
from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np
from isal import isal_zlib

from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.frontier.crawl import Crawl

# Each is a sorted set of packed pages, of which those with the most merit stay. `sites` has the
# first pages of each site.
POOLS = ("best", "latest", "unsure", "sites")
POOL_SIZE = 150
_LONGEST_TEXT, _LONGEST_TITLE = 5000, 200  # characters


class SampledPage(msgspec.Struct, array_like=True):
    """Enough to show a page and to score it again. The order of the fields is stored."""

    url: str
    time: float
    title: str = ""
    packed_text: bytes = b""  # the start of its main content, compressed
    term_ids: bytes = b""  # its top terms, as uint32
    term_counts: bytes = b""  # as float32
    embedding: bytes = b""  # as float16
    classifier_score: float | None = None
    prior: float | None = None  # log-odds by the keywords
    prior_of: str = ""  # the digest of those keywords

    @classmethod
    def of(cls, features: PageFeatures, spec: TopicSpec) -> Self:
        words, terms = features.content[1], features.top_terms
        title = features.page.title
        start = int(words.starts[features.heading]) if features.heading else 0
        text = words.text[start : start + _LONGEST_TEXT]
        text = text if start else text.removeprefix(title).lstrip()
        return cls(
            features.page.url,
            time.time(),
            title[:_LONGEST_TITLE],
            isal_zlib.compress(text.encode(errors="replace"), 1),
            terms.ids.astype("<u4").tobytes(),
            terms.counts.astype("<f4").tobytes(),
            b"" if features.embedding is None else np.asarray(features.embedding, "<f2").tobytes(),
            features.classifier_score,
            features.prior,
            keywords_digest(spec),
        )

    @property
    def text(self) -> str:
        return isal_zlib.decompress(self.packed_text).decode() if self.packed_text else ""


def keywords_digest(spec: TopicSpec) -> str:
    return spec.digests().get("keywords", "")


_DECODER = msgspec.msgpack.Decoder(SampledPage)


class SampleStore:
    def __init__(self, crawl: Crawl) -> None:
        self._redis = crawl.connection
        self._pools = {pool: crawl.key(0, f"sample:{pool}") for pool in POOLS}
        self._labelled = crawl.key(0, "sample:labelled")

    async def add(self, pool: str, pages: Iterable[tuple[float, SampledPage]]) -> float:
        """Takes pages with their merits. Gives the merit that the next one has to beat."""
        key = self._pools[pool]
        pairs = [part for merit, page in pages for part in (merit, msgspec.msgpack.encode(page))]
        # Not `write`, which goes through when Redis is full: the queue needs the room more.
        await self._redis.ask(lambda: self._redis.client.execute_command("ZADD", key, *pairs))
        await self._redis.write("ZREMRANGEBYRANK", key, 0, -POOL_SIZE - 1)
        least = await self._redis.ask(
            lambda: self._redis.client.zrange(key, -POOL_SIZE, -POOL_SIZE, withscores=True)
        )
        return float(least[0][1]) if least else -math.inf

    async def pages(self) -> list[SampledPage]:
        """The oldest first. A URL that was crawled again may come more than once."""
        packed = set()
        for key in self._pools.values():
            packed |= set(await self._redis.read("ZRANGE", key, 0, -1))
        return sorted(map(_DECODER.decode, packed), key=lambda page: page.time)

    async def labelled(self, key: str) -> SampledPage | None:
        packed = await self._redis.read("HGET", self._labelled, key)
        return _DECODER.decode(packed) if packed else None

    async def keep(self, key: str, page: SampledPage) -> None:
        """A labelled page stays, so that its label can be seen and changed."""
        await self._redis.write("HSET", self._labelled, key, msgspec.msgpack.encode(page))

    async def forget(self, key: str) -> None:
        await self._redis.write("HDEL", self._labelled, key)
