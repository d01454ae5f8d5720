"""Trains the main-content classifier. It needs PyTorch, which the crawler does not.

python -m benchmarks.extraction.train FOLDER              # writes the shipped weights
python -m benchmarks.extraction.train FOLDER --hold-out 0 -o fold0.npz
"""

import argparse
import random
from dataclasses import fields, replace

import numpy as np
import torch
import turbohtml

from benchmarks.extraction import sets
from benchmarks.extraction.labels import labels_for
from dd_crawler.extract.content.classifier import ROUNDS, WEIGHTS_FILE, log_odds
from dd_crawler.extract.content.features import SLOTS, Features
from dd_crawler.extract.content.main import PageBlocks

WIDTH = 32
EPOCHS = 10
BATCH = 6  # pages
LEAST_PAGES = 8  # in which a token must occur; a rarer one would only name a site
TOKEN_DROPOUT = 0.25
SET_WEIGHTS = {"mixed": 1, "articles": 3, "snippets": 1.5}


def examples_of(name, page):
    document = turbohtml.parse(page["html"], positions=False)
    parsed = PageBlocks(document)
    if not parsed.blocks:
        return
    labels = labels_for(page, [block.text for block in parsed.blocks])
    yield example_of(name, page, parsed, labels)
    if "main" in page and (labels > 0.5).any():
        yield example_of(name, page, *shrunk(document, parsed, labels))


def shrunk(document, parsed, labels):
    """The sets have only large, ornate pages. This cuts one down to a small and plain one."""
    main = np.flatnonzero(labels > 0.5)
    start = random.choice([0, 0, random.randrange(len(main))])
    kept = set(main[start : start + random.choice([1, 2, 3, 5, 8])])
    others = np.flatnonzero(labels == 0)
    for _ in range(random.randrange(4) if len(others) else 0):
        start = random.choice([0, max(0, len(others) - 3), random.randrange(len(others))])
        kept.update(others[start : start + random.randint(1, 5)])
    label_of = {}
    for n, block in enumerate(parsed.blocks):
        for node in block.nodes:
            if n in kept:
                label_of[node] = labels[n]
            else:
                node.extract()
    if random.random() < 0.6:
        for element in list(document.find("body").iter_elements(include_self=True)):
            element.attrs.pop("class", None)
            element.attrs.pop("id", None)
            if element.tag == "div" and not any(child in label_of for child in element):
                element.unwrap()
    small = PageBlocks(document)
    return small, np.array([label_of.get(block.nodes[0], np.nan) for block in small.blocks])


def example_of(name, page, parsed, labels):
    """A page's features, its blocks' labels, and how much each block counts."""
    if not parsed.blocks:
        return None
    texts, features = [block.text for block in parsed.blocks], parsed.features()
    sizes = np.array([len(text) ** 0.7 if "main" in page else 1 for text in texts])
    sizes *= ~np.isnan(labels)
    labels = np.nan_to_num(labels)
    if not (sizes @ labels):
        return None
    counts = SET_WEIGHTS[name] * sizes / (sizes @ labels * 0.7 + sizes.sum() * 0.3)
    tensors = Features(*(torch.as_tensor(getattr(features, f.name)) for f in fields(features)))
    return tensors, torch.tensor(labels).float(), torch.tensor(counts).float()


def initial_weights(page):
    shapes = {"block": page.blocks.shape[1], "container": page.containers.shape[1]}
    shapes |= dict.fromkeys(("words", "own", "path"), WIDTH)
    for part in ("up", "keep", "self", "before", "after", "window", "down", "page"):
        shapes |= {f"{part}{n}": WIDTH for n in range(ROUNDS)}
    weights = {name: torch.randn(rows, WIDTH) * 0.5 / rows**0.5 for name, rows in shapes.items()}
    weights |= {name: torch.zeros(WIDTH) for name in ("container_bias", "block_bias")}
    weights |= {"vocabulary": torch.zeros(SLOTS, WIDTH), "output_bias": torch.zeros(1)}
    weights["output"] = torch.randn(WIDTH) * 0.1
    return {name: array.requires_grad_() for name, array in weights.items()}


def train(examples):
    pages_with = torch.zeros(SLOTS)
    for page, _, _ in examples:
        pages_with[torch.cat([page.block_tokens, page.container_tokens]).unique()] += 1
    # Training sees a short vocabulary, whose row 0 stays empty and stands for every other token.
    common = (pages_with >= LEAST_PAGES).nonzero()[:, 0]
    row_of = torch.zeros(SLOTS, dtype=torch.long)
    row_of[common] = torch.arange(1, len(common) + 1)
    weights = initial_weights(examples[0][0])
    weights["vocabulary"] = torch.zeros(len(common) + 1, WIDTH, requires_grad=True)
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.15, fused=True)
    steps = EPOCHS * (len(examples) // BATCH + 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps, pct_start=0.15)
    for _ in range(EPOCHS):
        random.shuffle(examples)
        for start in range(0, len(examples), BATCH):
            for page, labels, counts in examples[start : start + BATCH]:
                rows = row_of * (torch.rand(SLOTS) > TOKEN_DROPOUT)
                shown = replace(
                    page,
                    block_tokens=rows[page.block_tokens],
                    container_tokens=rows[page.container_tokens],
                )
                torch.nn.functional.binary_cross_entropy_with_logits(
                    log_odds(shown, weights), labels, counts, reduction="sum"
                ).backward()
            weights["vocabulary"].grad[0] = 0
            torch.nn.utils.clip_grad_norm_(weights.values(), 2)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    weights["vocabulary"] = weights["vocabulary"][row_of] * (1 - TOKEN_DROPOUT)
    return {name: array.detach().numpy().astype(np.float16) for name, array in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the sets that sets.py describes")
    parser.add_argument("--hold-out", type=int, choices=range(sets.FOLDS), metavar="FOLD")
    parser.add_argument("-o", "--output", default=WEIGHTS_FILE)
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    examples = [
        example
        for name in sets.NAMES
        for page in sets.read(given.folder, name)
        if sets.fold_of(page) != given.hold_out
        for example in examples_of(name, page)
        if example
    ]
    np.savez_compressed(given.output, **train(examples))


if __name__ == "__main__":
    main()
