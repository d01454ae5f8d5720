"""What is kept with a queued URL, so that it can be scored again and learnt from."""

import re
from functools import lru_cache

import numpy as np
from xxhash import xxh32_intdigest

from dd_crawler.scoring.links import Link
from dd_crawler.scoring.words import Array
from dd_crawler.urls import site_of

NAME_WORDS = 5
# Things that links have in common, each with how much one of its values is expected to matter.
# The model learns what each value leads to.
TRAITS = {
    "anchor": 0.6,
    "place": 1,  # among the page's elements
    "folder": 1,
    "URL pattern": 0.5,
    "site": 1,
    "parent": 1.2,
    "anchor ending": 0.8,
    "anchor shape": 0.3,
    "previous word": 0.2,
    "next word": 0.2,
}
TRAIT_SLOTS = 2**16

# lua/lib/evidence.lua adds up the first floats of two sightings, and keeps the rest of the better.
EVIDENCE = np.dtype(
    [
        ("sightings", "<f4"),
        ("parents", "<f4"),  # the scores of the pages that link to it
        ("context", "<f4"),  # the lift of the text around the links
        ("near", "<f4"),  # and of the few words next to them
        ("stress", "<f4"),  # how much relevant pages repeat its name
        ("position", "<f4"),  # how far down those pages the links are
        ("given", "<f4"),  # its scores by a deep-deep model
        ("merit", "<f4"),  # the score of the sighting that the rest is from
        ("scent", "<f2"),  # the best score on the way to it, fading with each step
        ("address", "<f2"),  # the lift of the words in its URL's folders
        ("words", "<u4", NAME_WORDS),  # its name: the anchor, then the end of the URL
        ("traits", "<u2", len(TRAITS)),
    ]
)

_SUMS = 7

_NUMBER = re.compile(r"\d+")
_VALUE = re.compile(r"=[^&]*")
_SEGMENT = re.compile(r"[^/?&=.]*\d[^/?&=.]*")


def unpack(evidence: list[bytes]) -> Array:
    return np.frombuffer(b"".join(evidence), EVIDENCE)


def pack(records: Array) -> list[bytes]:
    whole, size = records.tobytes(), EVIDENCE.itemsize
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def merge(old: bytes, new: bytes) -> bytes:
    """As the frontier does it."""
    first, second = (np.frombuffer(packed, "<f4", _SUMS + 1) for packed in (old, new))
    better = new if second[-1] > first[-1] else old
    sums: bytes = (first + second)[:_SUMS].tobytes()
    return sums + better[len(sums) :]


def _slot(value: str) -> int:
    return xxh32_intdigest(value.encode(errors="replace")) % TRAIT_SLOTS or 1


def traits_of(link: Link, page_url: str) -> tuple[int, ...]:
    """All the traits but the two neighbouring words."""
    anchor, ending, shape = _anchor_traits(link.anchor)
    site, site_slot, folder, template = _url_traits(link.url)
    place = _slot(f"{link.place} {site == site_of(page_url)}")
    return anchor, place, folder, template, site_slot, _slot(page_url), ending, shape


@lru_cache(maxsize=8192)
def _anchor_traits(anchor: str) -> tuple[int, int, int]:
    shape = "".join("0" if w[0].isdigit() else "aA"[w[0].isupper()] for w in anchor.split()[:4])
    return _slot(_NUMBER.sub("0", anchor.lower())), _slot(anchor[-3:].lower()), _slot(shape)


@lru_cache(maxsize=8192)
def _url_traits(url: str) -> tuple[str, int, int, int]:
    _, _, host, rest = url.split("/", 3)
    path, _, query = rest.partition("?")
    *folders, last = path.rstrip("/").split("/")
    folder = "/".join(folders)
    template = f"{_SEGMENT.sub('0', folder)} {last.partition('.')[2][-5:]} {_VALUE.sub('', query)}"
    site = site_of(url)
    return site, _slot(site), _slot(f"{host}/{folder}"), _slot(template)
