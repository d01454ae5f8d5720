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
    """A URL whose lease ended well. With no links, it is covered to `most`."""

    fingerprint: bytes
    links: bytes = b""  # fingerprints, end to end
    most: int = ALL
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
    gap = count  # one more node stands for all that was not crawled
    targets[known[targets] != links] = gap

    sizes = np.array([len(node.links) // 8 for node in nodes])
    steps = np.array([_NEARLY_NOTHING if node.is_redirect else 1 for node in nodes])
    ends = np.cumsum(sizes)
    # Each node has a last edge, straight to the gap, that stands for its `most`.
    limits = [node.most - _NOT_CRAWLED + _NEARLY_NOTHING for node in nodes]
    weights = np.insert(np.repeat(steps, sizes), ends, limits)
    targets = np.insert(targets, ends, gap)
    starts = np.concatenate(([0], ends + np.arange(1, count + 1), [len(targets)])).astype(np.int32)
    graph = csr_array((weights, targets, starts), shape=(count + 1, count + 1))
    distances = dijkstra(graph.T, indices=gap)[:count]
    covered: list[int] = (distances.round().astype(np.int64) + _NOT_CRAWLED).tolist()
    return covered
