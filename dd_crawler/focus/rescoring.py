"""Scoring queued URLs again, from the evidence that the frontier keeps with each."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from dd_crawler.frontier.crawl import Crawl

_RESCORED_PER_CALL = 400  # keeps a script to a few milliseconds
_BEST_SITES = 16
_FINGERPRINT = 8
_NOTICEABLE = 0.02  # a smaller change, as a share of the priority, is not worth a write


async def rescore(
    crawl: Crawl, prioritize: Callable[[bytes], list[int]], best: int, others: int, penalty: int
) -> None:
    """Score again each URL with new evidence, that many of the best, and that many others.

    `prioritize` takes their evidence, joined.
    """

    async def rescore_partition(partition: int) -> None:
        best_here, others_here = (
            min(_RESCORED_PER_CALL, math.ceil(n / len(crawl.partitions))) for n in (best, others)
        )
        amounts: dict[str, Any] = {"best": best_here, "others": others_here}
        for _ in range(20):
            found = await crawl.run(
                "review", partition, changed=_RESCORED_PER_CALL, sites=_BEST_SITES, **amounts
            )
            if found["priorities"]:
                await _rerank(crawl, partition, found, prioritize(found["evidence"]), penalty)
            if not found["more"]:
                return
            amounts = {"best": 0, "others": 0}

    await asyncio.gather(*map(rescore_partition, crawl.partitions))


async def _rerank(
    crawl: Crawl, partition: int, found: dict[str, Any], priorities: list[int], penalty: int
) -> None:
    moved = [
        place
        for place, (old, new) in enumerate(zip(found["priorities"], priorities, strict=True))
        if abs(new - old) > _NOTICEABLE * new
    ]
    if moved:
        known_as = found["fingerprints"]
        await crawl.run(
            "rerank",
            partition,
            fingerprints=b"".join(
                known_as[n * _FINGERPRINT : (n + 1) * _FINGERPRINT] for n in moved
            ),
            priorities=[priorities[place] for place in moved],
            penalty=penalty,
        )
