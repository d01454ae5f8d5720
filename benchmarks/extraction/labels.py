"""From a set's answer for a whole page to a label for each block: 0 to 1, or NaN if unknown."""

from collections import Counter

import numpy as np

from benchmarks.extraction.sets import grams, words

_LONG = 5  # words from which a match is no chance


def labels_for(page, texts):
    return _by_text(page["main"], texts) if "main" in page else _by_passages(page, texts)


def _by_text(main, texts):
    wanted, blocks = words(main.lower()), [words(text.lower()) for text in texts]
    unclaimed, labels = Counter(grams(wanted, 3)), np.zeros(len(texts))
    long = [n for n, block in enumerate(blocks) if len(block) >= _LONG]
    for n in long:
        labels[n] = np.mean([gram in unclaimed for gram in grams(blocks[n], 3)])
    labels = np.clip((labels - 0.3) / 0.4, 0, 1)
    # Of a text that the page repeats, the answer means the copies nearest to the rest of it.
    centre = np.median([n for n in long if labels[n] > 0.5] or [0])
    for n in sorted((n for n in long if labels[n]), key=lambda n: abs(n - centre)):
        own = Counter(grams(blocks[n], 3))
        if (own & unclaimed).total() < 0.3 * own.total():
            labels[n] = 0
        else:
            unclaimed.subtract(own)
    # A short block counts only if it stands in the answer next to a block that does.
    line = f" {' '.join(wanted)} "
    for order in (range(len(texts)), range(len(texts) - 1, -1, -1)):
        edge = None
        for n in order:
            if edge and not labels[n] and 0 < len(blocks[n]) < _LONG:
                joined = edge[-3:] + blocks[n] if order.step > 0 else blocks[n] + edge[:3]
                labels[n] = f" {' '.join(joined)} " in line
            if labels[n] > 0.5:
                edge = (
                    (edge or [])[-3:] + blocks[n]
                    if order.step > 0
                    else blocks[n] + (edge or [])[:3]
                )
    labels[[not block for block in blocks]] = np.nan
    return labels


def _by_passages(page, texts):
    labels = np.full(len(texts), np.nan)
    for label, side in enumerate(("without", "with")):
        for passage in page[side]:
            start = " ".join(passage.split())[:60]
            found = [n for n, text in enumerate(texts) if start in text]
            if found:  # every copy is unwanted, but only one need be kept
                labels[[max(found, key=lambda n: len(texts[n]))] if label else found] = label
    return labels
