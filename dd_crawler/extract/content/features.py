"""A page's blocks and containers as the arrays that the classifier reads."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any
from zlib import crc32

import numpy as np
from turbohtml import Element

from dd_crawler.extract.content.blocks import Block, Container

Array = Any  # NumPy's here, and PyTorch's in training
SLOTS = 2**14  # of the hashed vocabulary
_NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}")
_LONGEST_NAMES = 100  # characters of an element's class, id and role
_FIRST_WORDS = 4
_WINDOW = 6  # blocks on each side
_KINDS = (".!?。", ",;，、", "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", " ", ":|/·»›©@$€£")
_KIND_OF = np.full(2**16, len(_KINDS), np.uint8)
for _kind, _characters in enumerate(_KINDS):
    _KIND_OF[list(map(ord, _characters))] = _kind


@dataclass(slots=True)
class Features:
    """Tokens are slots of the vocabulary, in one run; `*_edges` say where each row's begin."""

    blocks: Array
    block_tokens: Array
    block_edges: Array
    containers: Array
    container_tokens: Array
    container_edges: Array
    container_of: Array  # for each block
    ancestors: Array  # row n has each container's ancestor 2**n levels up, or one past the last
    starts: Array  # of each container's blocks
    ends: Array
    mass: Array  # what each block weighs in an average
    neighbours: Array  # rows: the block before, the block after, and the window's start and end


def features_of(blocks: list[Block], containers: list[Container], title: str) -> Features:
    count = len(blocks)
    texts = [block.text for block in blocks]
    container_of = np.array([block.container for block in blocks])
    starts, ends, parents = np.array([(c.start, c.end, c.parent) for c in containers]).T
    tags = [container.element.tag for container in containers]
    heading = next((c.start for c, tag in zip(containers, tags, strict=True) if tag == "h1"), 0)
    sizes = np.array(list(map(len, texts)))
    linked = np.minimum([block.linked for block in blocks], sizes)
    kinds, last_kind = _count_characters(texts, sizes)
    repeats = Counter(texts)
    is_repeat = np.array([repeats[text] > 1 for text in texts])
    is_title = np.array([len(text) > 10 and text in title for text in texts])
    prose = (sizes - linked) * (sizes > 80)
    counts = np.column_stack([sizes, linked, prose, kinds[:, :-1], is_repeat * sizes])
    totals = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(0)])
    index = np.arange(count)
    own = np.column_stack([last_kind == 0, last_kind == 5, is_title])
    own_tokens = [
        _word_tokens(block.text[:40]) + (_markup_tokens(block.markup) if block.markup else ())
        for block in blocks
    ]
    near = [index - 1, index + 1, index - _WINDOW, index + _WINDOW + 1]
    return Features(
        np.hstack([_describe(totals, index, index + 1, heading), own]).astype(np.float32),
        *_flatten(own_tokens),
        _describe(totals, starts, ends, heading).astype(np.float32),
        *_flatten([_markup_tokens(container.element) for container in containers]),
        container_of,
        _ancestors(parents),
        starts,
        ends,
        np.sqrt(sizes, dtype=np.float32)[:, None],
        np.clip(near, 0, [[count - 1], [count - 1], [count], [count]]),
    )


def _count_characters(texts: list[str], sizes: Array) -> tuple[Array, Array]:
    """How many characters of each kind each text has, and the kind of its last."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    kinds, width = _KIND_OF.take(codes, mode="clip"), len(_KINDS) + 1
    cells = np.repeat(np.arange(len(texts)) * width, sizes) + kinds
    counts = np.bincount(cells, minlength=len(texts) * width).reshape(-1, width)
    return counts, kinds[sizes.cumsum() - 1]


def _describe(totals: Array, starts: Array, ends: Array, heading: int) -> Array:
    """Runs of blocks: their size, make-up and place. `totals` are running sums of the counts."""
    before, sums, page = totals[starts], totals[ends] - totals[starts], totals[-1] + 1
    size, blocks = sums[:, :1], ends - starts
    from_heading = np.column_stack([starts - heading, before[:, 2] - totals[heading, 2]])
    return np.column_stack(
        [
            np.log1p(size) / 5,
            np.log1p(blocks) / 3,
            np.log1p(size[:, 0] / blocks) / 3,
            np.sqrt(sums[:, 1:] / size),
            sums[:, :3] / page[:3],
            before[:, :3] / page[:3],
            np.sign(from_heading) * np.log1p(np.abs(from_heading)) / 6,
            (starts <= heading) & (heading < ends),
        ]
    )


def _ancestors(parents: Array) -> Array:
    rows = [np.append(parents, len(parents))]
    rows[0][0] = len(parents)
    for _ in range(3):
        rows.append(rows[-1][rows[-1]])
    return np.array(rows)[:, :-1]


def _flatten(rows: list[tuple[int, ...]]) -> tuple[Array, Array]:
    edges = np.array([0, *accumulate(map(len, rows))])
    return np.fromiter(chain.from_iterable(rows), np.int64, edges[-1]), edges


@lru_cache(maxsize=50_000)
def _slot(token: str) -> int:
    return crc32(token.lower().encode(errors="replace")) % SLOTS


@lru_cache(maxsize=20_000)
def _word_tokens(beginning: str) -> tuple[int, ...]:
    return tuple([_slot(f" {word}") for word in beginning.split(" ", _FIRST_WORDS)[:_FIRST_WORDS]])


def _markup_tokens(element: Element) -> tuple[int, ...]:
    attr = element.attr
    return _name_tokens(element.tag, attr("class"), attr("id"), attr("role") or attr("itemprop"))


@lru_cache(maxsize=20_000)
def _name_tokens(tag: str, *names: str | None) -> tuple[int, ...]:
    parts = _NAME_PART.findall(" ".join(filter(None, names)), 0, _LONGEST_NAMES)
    return _slot(f"<{tag}"), *set(map(_slot, parts))
