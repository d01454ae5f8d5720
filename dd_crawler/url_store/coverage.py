"""How far below each page a crawl has really gone, worked out from its graph of links.

A page is covered to one level more than the least covered URL that it links to. A URL that the
graph does not have was not crawled, whatever the cause, so no cause can be overlooked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

ALL = 2**31 - 1  # the depth that stands for everything that can be reached
_NOT_CRAWLED = -1
_NEARLY_NOTHING = 1e-9  # to scipy, a weight of 0 can mean no edge


@dataclass(slots=True)
class Node:
    """A URL whose lease ended well. With no links, it is covered to `max_depth`."""

    fingerprint: bytes
    links: bytes = b""  # distinct fingerprints, end to end
    max_depth: int = ALL
    is_redirect: bool = False  # its target is at its own level


def depths(nodes: Sequence[Node]) -> list[int]:
    """Each node's coverage: the shortest way from it to a gap. -1 if it is itself one."""
    import numpy as np
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    count = len(nodes)
    if not count:
        return []
    known = np.frombuffer(b"".join(node.fingerprint for node in nodes), np.uint64)
    order = np.argsort(known).astype(np.int32)
    links = np.frombuffer(b"".join(node.links for node in nodes), np.uint64)
    targets = order[np.searchsorted(known[order], links).clip(max=count - 1)]
    sources = np.repeat(np.arange(count, dtype=np.int32), [len(node.links) // 8 for node in nodes])
    steps = np.array([0 if node.is_redirect else 1 for node in nodes]) + _NEARLY_NOTHING
    is_crawled = known[targets] == links

    # One more node, the gap, stands for all that was not crawled. Each node has an edge to it.
    to_gap = np.array([node.max_depth - _NOT_CRAWLED for node in nodes]) + _NEARLY_NOTHING
    at_gap = sources[~is_crawled]
    to_gap[at_gap] = np.minimum(to_gap[at_gap], steps[at_gap])
    sources, targets, gap = sources[is_crawled], targets[is_crawled], count
    heads = np.append(targets, np.full(count, gap, np.int32))
    tails = np.append(sources, np.arange(count, dtype=np.int32))
    backwards = csr_array((np.append(steps[sources], to_gap), (heads, tails)), (gap + 1, gap + 1))
    distances = dijkstra(backwards, indices=gap)[:count]
    covered: list[int] = (distances.round().astype(np.int64) + _NOT_CRAWLED).tolist()
    return covered
