"""A link's evidence: the raw features kept with a queued URL, to rescore it and to train on."""

import re
from functools import lru_cache
from itertools import takewhile
from operator import eq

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
    "parent": 0.5,
    "anchor ending": 0.8,
    "anchor shape": 0.3,
    "previous word": 0.2,
    "next word": 0.2,
}
URL_FORMS = {"path from parent": 2.5, "kind of URL": 2.5}  # more of them, stored apart
CATEGORY_SLOTS = 2**16
PLACE, PATTERN, SITE, PARENT = map(
    list(CATEGORIES).index, ("place", "URL pattern", "site", "parent")
)
VECTOR_SIZE = 384

# This layout is stored in Redis. When another page links to the URL, lua/lib/evidence.lua adds up
# the first seven floats, and keeps the other fields of the sighting that is longer, or else
# has the higher `score`.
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
        # Evidence may end here, or before `has_vector`. What is missing is 0.
        ("url_forms", "<u2", len(URL_FORMS)),
        ("url_depth", "u1"),  # its URL's folders
        ("depth", "u1"),  # steps from a seed
        ("grandparent", "<u2"),  # the parent's own parent, hashed as in CATEGORIES
        ("list_weight", "<f2"),  # the term weights of the names in its list
        ("list_size", "u1"),  # how many new links that list had; 0 if this one was not new
        ("waits", "u1"),  # another link of the list is to be tried first
        ("in_prose", "u1"),
        ("in_frame", "u1"),  # in a menu, a sidebar or a footer
        ("topic_number", "u1"),  # how many times the crawl's topic had been replaced by then
        ("language", "S2"),  # that its page is likely to be in
        ("has_vector", "u1"),
        ("vector", "u1", VECTOR_SIZE // 4),  # its name's embedding, as `compress` makes it
    ]
)
WITHOUT_VECTOR = EVIDENCE.itemsize - 1 - VECTOR_SIZE // 4  # bytes
# The best four levels for a normally distributed value, and the bounds between them.
_LEVELS = np.array([-1.51, -0.453, 0.453, 1.51], np.float32) / np.float32(VECTOR_SIZE**0.5)
_BOUNDS = (_LEVELS[1:] + _LEVELS[:-1]) / 2
_SHIFTS = np.array([0, 2, 4, 6])
_BYTES = _LEVELS[np.arange(256)[:, None] >> _SHIFTS & 3]

_SUMS = 7
_INDEX_PAGES = ("", "index", "home", "default")

_NUMBER = re.compile(r"\d+")
_VALUE = re.compile(r"=[^&]*")
_SEGMENT = re.compile(r"[^/?&=.]*\d[^/?&=.]*")


def unpack(evidence: list[bytes]) -> Array:
    size = EVIDENCE.itemsize
    return np.frombuffer(b"".join([one.ljust(size, b"\0") for one in evidence]), EVIDENCE)


def pack(records: Array) -> list[bytes]:
    whole, size = records.tobytes(), EVIDENCE.itemsize
    lengths = np.where(records["has_vector"], size, WITHOUT_VECTOR).tolist()
    return [whole[n * size : n * size + length] for n, length in enumerate(lengths)]


def compress(vectors: Array) -> Array:
    """Two bits for each value of these rows, which have length 1."""
    levels = _BOUNDS.searchsorted(vectors).reshape(len(vectors), -1, 4)
    return np.asarray((levels << _SHIFTS).sum(2), np.uint8)


def decompress(rows: Array) -> Array:
    return np.asarray(_BYTES.take(rows, axis=0).reshape(len(rows), VECTOR_SIZE))


def merge(old: bytes, new: bytes) -> bytes:
    """The same merge as lua/lib/evidence.lua, for training offline."""
    first, second = (np.frombuffer(packed, "<f4", _SUMS + 1) for packed in (old, new))
    better = new if (len(new), second[-1]) > (len(old), first[-1]) else old
    sums: bytes = (first + second)[:_SUMS].tobytes()
    return sums + better[len(sums) :]


def slot_of(value: str) -> int:
    return xxh32_intdigest(value.encode(errors="replace")) % CATEGORY_SLOTS or 1


def site_slot(url: str) -> int:
    return _url_categories(url)[1]


def url_forms_of(url: str, parent: str) -> tuple[int, int, int]:
    """The hashed values of URL_FORMS, and the URL's depth."""
    folder, kind, depth = _url_form(url)
    return _path_between(_url_form(parent)[0], folder), kind, depth


@lru_cache(maxsize=8192)
def _url_form(url: str) -> tuple[str, int, int]:
    folder, _, last = url.partition("?")[0].partition("//")[2].rpartition("/")
    name, inner, depth = (
        last.partition(".")[0].lower(),
        folder.rpartition("/")[2],
        folder.count("/"),
    )
    is_index = name in _INDEX_PAGES or name in inner.lower()  # as in /~smith/smith.html
    kind = f"{min(3, depth)} {is_index} {bool(_NUMBER.search(name or inner))} {'?' in url}"
    return folder, slot_of(kind), min(9, depth + 1 - is_index)


@lru_cache(maxsize=4096)
def _path_between(start: str, end: str) -> int:
    """How many folders up and then down it is from one folder to another."""
    first, second = start.split("/"), end.split("/")
    shared = len(list(takewhile(bool, map(eq, first, second))))
    up, down = min(2, len(first) - shared), min(2, len(second) - shared)
    return slot_of(f"{up} {down}" if shared else "another host")


def categories_of(link: Link, page_url: str) -> tuple[int, ...]:
    """The hashed values of CATEGORIES, except the previous and next word."""
    anchor, ending, shape = _anchor_categories(link.anchor)
    site, site_slot, folder, template = _url_categories(link.url)
    place = slot_of(f"{link.place} {site == site_of(page_url)}")
    return anchor, place, folder, template, site_slot, slot_of(page_url), ending, shape


@lru_cache(maxsize=8192)
def _anchor_categories(anchor: str) -> tuple[int, int, int]:
    shape = "".join("0" if w[0].isdigit() else "aA"[w[0].isupper()] for w in anchor.split()[:4])
    return slot_of(_NUMBER.sub("0", anchor.lower())), slot_of(anchor[-3:].lower()), slot_of(shape)


@lru_cache(maxsize=8192)
def _url_categories(url: str) -> tuple[str, int, int, int]:
    _, _, host, rest = url.split("/", 3)
    path, _, query = rest.partition("?")
    *folders, last = path.rstrip("/").split("/")
    folder = "/".join(folders)
    template = f"{_SEGMENT.sub('0', folder)} {last.partition('.')[2][-5:]} {_VALUE.sub('', query)}"
    site = site_of(url)
    return site, slot_of(site), slot_of(f"{host}/{folder}"), slot_of(template)
