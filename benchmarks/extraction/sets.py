"""The three public sets of pages with their main content, and the metric of each.

mixed: WCXB's development set, by Murrough Foley (CC BY 4.0).
articles: Zyte's article extraction benchmark (MIT).
snippets: trafilatura's evaluation set, by Adrien Barbaresi and contributors (Apache 2.0).

Each is NAME.jsonl.xz, a page on each line: `url`, `html`, and either `main` or the lists of
passages `with` and `without`.
"""

import json
import lzma
import re
import zlib
from collections import Counter
from statistics import fmean
from urllib.parse import urlsplit

NAMES = ("mixed", "articles", "snippets")
FOLDS = 3


def read(folder, name):
    with lzma.open(f"{folder}/{name}.jsonl.xz") as file:
        return [json.loads(line) for line in file]


def fold_of(page):
    """By host, so that no site's template is on both sides of a split."""
    return zlib.crc32((urlsplit(page["url"] or "").hostname or page["html"]).encode()) % FOLDS


def words(text):
    return re.findall(r"\w+", text)


def grams(tokens, length):
    return [tuple(tokens[n : n + length]) for n in range(max(1, len(tokens) - length + 1))]


def _harmonic_mean(precision, recall):
    return 2 * precision * recall / (precision + recall or 1)


def f1(name, pages, texts):
    pairs = list(zip(pages, texts, strict=True))
    if name == "snippets":
        found = Counter()
        for page, text in pairs:
            line = " ".join(text.split())
            for side in ("with", "without"):
                found[side] += sum(" ".join(passage.split()) in line for passage in page[side])
        wanted = sum(len(page["with"]) for page in pages)
        return _harmonic_mean(found["with"] / (found.total() or 1), found["with"] / wanted)
    bags = [(_bag(name, text), _bag(name, page["main"])) for page, text in pairs]
    sizes = [((got & true).total(), got.total(), true.total()) for got, true in bags]
    if name == "mixed":
        return fmean(2 * both / (got + true) if got + true else 1 for both, got, true in sizes)
    precision = fmean(both / got for both, got, _ in sizes if got)
    return _harmonic_mean(precision, fmean(both / true for both, _, true in sizes if true))


def _bag(name, text):
    if name == "mixed":
        return Counter(words(text.lower()))
    return Counter(grams(words(text), 4) if words(text) else ())
