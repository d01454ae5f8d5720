"""A link's evidence: the raw features kept with a queued URL, to rescore it and to train on."""

import re
from functools import lru_cache

import numpy as np
from xxhash import xxh32_intdigest

from dd_crawler.focus.model.links import Link
from dd_crawler.focus.model.words import Array
from dd_crawler.urls import site_of

NAME_WORDS = 5
# Categorical features, each with the prior variance of its values' weights.
# The link model learns a weight for each hashed value.
CATEGORIES = {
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
CATEGORY_SLOTS = 2**16

# This layout is stored in Redis. When another page links to the URL, lua/lib/evidence.lua adds up
# the first seven floats, and keeps the other fields of the sighting with the higher `score`.
EVIDENCE = np.dtype(
    [
        ("sightings", "<f4"),
        ("parents", "<f4"),  # the scores of the pages that link to it
        ("passage_weight", "<f4"),  # the term weights of the text around the links
        ("nearby_weight", "<f4"),  # and of the few words next to them
        ("name_frequency", "<f4"),  # how much relevant pages repeat its name
        ("position", "<f4"),  # how far down those pages the links are
        ("deepdeep_score", "<f4"),  # its scores by a deep-deep model
        ("score", "<f4"),  # the link's score at the sighting that the rest is from
        ("path_score", "<f2"),  # the best page score on the way here, decayed at each step
        ("folder_weight", "<f2"),  # the term weights of its URL's folders
        ("words", "<u4", NAME_WORDS),  # its name: the anchor, then the end of the URL
        ("categories", "<u2", len(CATEGORIES)),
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
    """The same merge as lua/lib/evidence.lua, for training offline."""
    first, second = (np.frombuffer(packed, "<f4", _SUMS + 1) for packed in (old, new))
    better = new if second[-1] > first[-1] else old
    sums: bytes = (first + second)[:_SUMS].tobytes()
    return sums + better[len(sums) :]


def _slot(value: str) -> int:
    return xxh32_intdigest(value.encode(errors="replace")) % CATEGORY_SLOTS or 1


def categories_of(link: Link, page_url: str) -> tuple[int, ...]:
    """The hashed values of CATEGORIES, except the previous and next word."""
    anchor, ending, shape = _anchor_categories(link.anchor)
    site, site_slot, folder, template = _url_categories(link.url)
    place = _slot(f"{link.place} {site == site_of(page_url)}")
    return anchor, place, folder, template, site_slot, _slot(page_url), ending, shape


@lru_cache(maxsize=8192)
def _anchor_categories(anchor: str) -> tuple[int, int, int]:
    shape = "".join("0" if w[0].isdigit() else "aA"[w[0].isupper()] for w in anchor.split()[:4])
    return _slot(_NUMBER.sub("0", anchor.lower())), _slot(anchor[-3:].lower()), _slot(shape)


@lru_cache(maxsize=8192)
def _url_categories(url: str) -> tuple[str, int, int, int]:
    _, _, host, rest = url.split("/", 3)
    path, _, query = rest.partition("?")
    *folders, last = path.rstrip("/").split("/")
    folder = "/".join(folders)
    template = f"{_SEGMENT.sub('0', folder)} {last.partition('.')[2][-5:]} {_VALUE.sub('', query)}"
    site = site_of(url)
    return site, _slot(site), _slot(f"{host}/{folder}"), _slot(template)
