"""A small neural network that tells a page's main content from the rest, block by block.

Each block starts from its own features and its containers'. In each round it then takes in its
neighbours, and the other blocks of its containers. Only operators that NumPy and PyTorch share are
used, so that benchmarks/extraction/train.py trains this very code.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from dd_crawler.extract.content.features import Array, Features

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
ROUNDS = 2
_DECAY = 0.8  # of a container's say, for each level between it and the block
Weights = Mapping[str, Array]


@cache
def shipped_weights() -> Weights:
    with np.load(WEIGHTS_FILE) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}


def log_odds(page: Features, weights: Weights) -> Array:
    """For each block, that it is main content."""
    before, after, window_start, window_end = page.neighbours
    vocabulary = weights["vocabulary"]
    names = _sums(vocabulary[page.container_tokens], *_spans(page.container_edges))
    containers = _relu(page.containers @ weights["container"] + names + weights["container_bias"])
    blocks = _relu(
        page.blocks @ weights["block"]
        + _sums(vocabulary[page.block_tokens], *_spans(page.block_edges)) @ weights["words"]
        + (containers @ weights["own"])[page.container_of]
        + _inherited(containers, page) @ weights["path"]
        + weights["block_bias"]
    )
    container_mass = _sums(page.mass, page.starts, page.ends)
    window_mass = _sums(page.mass, window_start, window_end)
    for n in range(ROUNDS):
        weighted = blocks * page.mass
        contents = _sums(weighted, page.starts, page.ends) / container_mass
        containers = _relu(contents @ weights[f"up{n}"] + containers @ weights[f"keep{n}"])
        blocks = blocks + _relu(
            blocks @ weights[f"self{n}"]
            + blocks[before] @ weights[f"before{n}"]
            + blocks[after] @ weights[f"after{n}"]
            + _sums(weighted, window_start, window_end) / window_mass @ weights[f"window{n}"]
            + _inherited(containers, page) @ weights[f"down{n}"]
            + contents[page.root_of] @ weights[f"page{n}"]
        )
    return blocks @ weights["output"] + weights["output_bias"]


def _relu(values: Array) -> Array:
    return values * (values > 0)


def _spans(edges: Array) -> tuple[Array, Array]:
    return edges[:-1], edges[1:]


def _sums(rows: Array, starts: Array, ends: Array) -> Array:
    """The sum of each run of rows. No run is empty."""
    # In single precision, rounding would make a page's sums depend on the pages before it.
    running, sums = rows.cumsum(0, dtype=float), rows[starts]
    sums += running[ends - 1] - running[starts]
    return sums


def _inherited(containers: Array, page: Features) -> Array:
    """For each block, the sum over its nearest 16 containers. The reach doubles at each step."""
    for step, ancestors in enumerate(page.ancestors):
        shares = page.has_ancestor[step] * _DECAY**2**step
        containers = containers + containers[ancestors] * shares
    return containers[page.container_of] * (1 - _DECAY)
