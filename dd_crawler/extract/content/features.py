"""Pages' blocks and containers as the arrays that the classifier reads.

Several pages share one set of arrays, as on a small page NumPy's calls cost more than their work.
"""

import re
from collections import Counter
from collections.abc import Sequence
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
    root_of: Array  # for each block, the container that is its whole page
    ancestors: Array  # row n has each container's ancestor 2**n levels up, or else its root
    has_ancestor: Array  # for each of those, a column of 1 or 0
    starts: Array  # of each container's blocks
    ends: Array
    mass: Array  # what each block weighs in an average
    neighbours: Array  # rows: the block before, the block after, and the window's start and end


def features_of(pages: Sequence[tuple[list[Block], list[Container], str]]) -> Features:
    """Each page is its blocks, of which it has at least one, its containers and its title."""
    blocks: list[Block] = []
    containers: list[Container] = []
    places, is_repeat, is_title = [], list[bool](), list[bool]()
    for own_blocks, own_containers, title in pages:
        first, own_texts = len(blocks), [block.text for block in own_blocks]
        heading = next((c.start for c in own_containers if c.tag == "h1"), 0)
        places.append((first, first + len(own_blocks), first + heading, len(containers)))
        blocks += own_blocks
        containers += own_containers
        repeats = Counter(own_texts)
        is_repeat += [repeats[text] > 1 for text in own_texts]
        is_title += [len(text) > 10 and text in title for text in own_texts]
    # Each block and container has its page's first block, last block's end, heading and root.
    of_blocks = np.repeat(places, [len(page[0]) for page in pages], axis=0).T
    of_containers = np.repeat(places, [len(page[1]) for page in pages], axis=0).T
    page_start, page_end, _, root_of = of_blocks
    starts = np.array([container.start for container in containers]) + of_containers[0]
    ends = np.array([container.end for container in containers]) + of_containers[0]
    parents = np.array([container.parent for container in containers]) + of_containers[3]

    texts = [block.text for block in blocks]
    sizes = np.array(list(map(len, texts)))
    linked = np.minimum([block.linked for block in blocks], sizes)
    kinds, last_kind = _count_characters(texts, sizes)
    prose = (sizes - linked) * (sizes > 80)
    counts = np.column_stack([sizes, linked, prose, kinds[:, :-1], is_repeat * sizes])
    index = np.arange(len(blocks))
    runs = np.hstack([[index, index + 1, *of_blocks[:3]], [starts, ends, *of_containers[:3]]])
    described = _describe(counts, *runs)
    own = np.column_stack([last_kind == 0, last_kind == 5, is_title])
    near = np.maximum([index - 1, index + 1, index - _WINDOW, index + _WINDOW + 1], page_start)
    return Features(
        np.hstack([described[: len(blocks)], own]),
        *_flatten(list(map(_block_tokens, blocks))),
        described[len(blocks) :],
        *_flatten([_markup_tokens(c.tag, c.element) for c in containers]),
        np.array([block.container for block in blocks]) + root_of,
        root_of.copy(),
        *_ancestors(parents),
        starts,
        ends,
        np.sqrt(sizes, dtype=np.float32)[:, None],
        np.minimum(near, [page_end - 1, page_end - 1, page_end, page_end]),
    )


def _count_characters(texts: list[str], sizes: Array) -> tuple[Array, Array]:
    """How many characters of each kind each text has, and the kind of its last."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    kinds, width = _KIND_OF.take(codes, mode="clip"), len(_KINDS) + 1
    cells = np.repeat(np.arange(len(texts)) * width, sizes) + kinds
    counts = np.bincount(cells, minlength=len(texts) * width).reshape(-1, width)
    return counts, kinds[sizes.cumsum() - 1]


def _describe(
    counts: Array, starts: Array, ends: Array, page_start: Array, page_end: Array, heading: Array
) -> Array:
    """Runs of blocks: their size, make-up and place in their page. `counts` are the blocks'."""
    totals = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(0)])
    at_start, at_page = totals.take(starts, 0), totals.take(page_start, 0)[:, :3]
    sums, page = totals.take(ends, 0) - at_start, totals.take(page_end, 0)[:, :3] - at_page + 1
    size, blocks = sums[:, :1], ends - starts
    from_heading = np.column_stack([starts - heading, at_start[:, 2] - totals[heading, 2]])
    columns = [
        np.log1p(size) / 5,
        np.log1p(blocks) / 3,
        np.log1p(size[:, 0] / blocks) / 3,
        np.sqrt(sums[:, 1:] / size),
        sums[:, :3] / page,
        (at_start[:, :3] - at_page) / page,
        np.sign(from_heading) * np.log1p(np.abs(from_heading)) / 6,
        (starts <= heading) & (heading < ends),
    ]
    return np.column_stack(columns).astype(np.float32)


def _ancestors(parents: Array) -> tuple[Array, Array]:
    rows, exist = [parents], [parents != np.arange(len(parents))]  # a root is its own parent
    for _ in range(3):
        exist.append(exist[-1][rows[-1]])
        rows.append(rows[-1][rows[-1]])
    return np.array(rows), np.array(exist, np.float32)[:, :, None]


def _flatten(rows: list[tuple[int, ...]]) -> tuple[Array, Array]:
    edges = np.array([0, *accumulate(map(len, rows))])
    return np.fromiter(chain.from_iterable(rows), np.int64, edges[-1]), edges


@lru_cache(maxsize=50_000)
def _slot(token: str) -> int:
    return crc32(token.lower().encode(errors="replace")) % SLOTS


@lru_cache(maxsize=50_000)
def _word_slot(word: str) -> int:
    return _slot(f" {word}")


def _block_tokens(block: Block) -> tuple[int, ...]:
    words = map(_word_slot, block.text[:40].split(" ", _FIRST_WORDS)[:_FIRST_WORDS])
    markup = block.markup
    return (*words, *(_markup_tokens(markup.tag, markup) if markup else ()))


def _markup_tokens(tag: str, element: Element) -> tuple[int, ...]:
    attr = element.attr
    return _name_tokens(tag, attr("class"), attr("id"), attr("role") or attr("itemprop"))


@lru_cache(maxsize=20_000)
def _name_tokens(tag: str, *names: str | None) -> tuple[int, ...]:
    parts = _NAME_PART.findall(" ".join(filter(None, names)), 0, _LONGEST_NAMES)
    return _slot(f"<{tag}"), *set(map(_slot, parts))
