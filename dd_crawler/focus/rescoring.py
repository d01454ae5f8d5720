"""Scoring queued URLs again, from the evidence that the frontier keeps with each."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dd_crawler.focus.model.evidence import unpack
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.words import Array
from dd_crawler.frontier.crawl import Crawl

_RESCORED_PER_CALL = 400  # keeps a script to a few milliseconds
_HIGHEST_SCORE = 9  # below a seed's
_BEST_SITES = 16
_NOTICEABLE = 0.02  # a smaller change, as a share of the priority, is not worth a write
Prioritize = Callable[[list[bytes]], list[int]]  # from URLs' evidence


async def rescore(
    crawl: Crawl, prioritize: Prioritize, best: int, others: int, penalty: int
) -> None:
    """Score again each URL with new evidence, that many of the best, and that many others."""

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


async def rescore_all(crawl: Crawl, prioritize: Prioritize, penalty: int) -> None:
    """Scores every queued URL again, the best first, a few hundred at a time."""
    await rescore(crawl, prioritize, _RESCORED_PER_CALL * len(crawl.partitions), 0, penalty)
    amounts: dict[str, Any] = {"changed": 0, "sites": 0, "best": 0, "others": _RESCORED_PER_CALL}
    for partition in crawl.partitions:
        found: dict[str, Any] = {}
        while found.get("cursor") != b"0":
            found = await crawl.run(
                "review", partition, cursor=found.get("cursor", b"0"), **amounts
            )
            if found["priorities"]:
                await _rerank(crawl, partition, found, prioritize(found["evidence"]), penalty)


def priorities_of(scores: Array, multiplier: int) -> list[int]:
    bounded = np.nan_to_num(scores.astype(float)).clip(-_HIGHEST_SCORE, _HIGHEST_SCORE)
    priorities: list[int] = (bounded * multiplier).astype(int).tolist()
    return priorities


def by_model(model: FocusModel, multiplier: int) -> Prioritize:
    return lambda evidence: priorities_of(model.rescore(unpack(evidence)), multiplier)


async def _rerank(
    crawl: Crawl, partition: int, found: dict[str, Any], priorities: list[int], penalty: int
) -> None:
    moved = [
        place
        for place, (old, new) in enumerate(zip(found["priorities"], priorities, strict=True))
        if abs(new - old) > _NOTICEABLE * new
    ]
    if moved:
        await crawl.run(
            "rerank",
            partition,
            handles=[found["handles"][place] for place in moved],
            priorities=[priorities[place] for place in moved],
            penalty=penalty,
        )
