"""F1 and CPU time of the whole export, beside trafilatura's, on the same pages.

    python -m benchmarks.extraction FOLDER --fold 0 --weights fold0.npz

Weights that were trained with `--hold-out 0` have seen no host of fold 0.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import trafilatura
from threadpoolctl import threadpool_limits

from benchmarks.extraction import sets
from dd_crawler.corpus import export
from dd_crawler.corpus.documents import Row
from dd_crawler.corpus.writers import write
from dd_crawler.extract.content import classifier


def ours(pages, folder):
    """From a file of items to a file of rows, in this process so that all its time is counted."""
    with (folder / "items.jl").open("w") as file:
        for n, page in enumerate(pages):
            print(json.dumps({"url": f"http://{n}.test/", "raw_content": page["html"]}), file=file)
    began = time.process_time()
    with patch.object(export, "map_on_all_cores", map):
        rows = export.Export([folder / "items.jl"], export.Selection(keeps_all=True)).rows()
        write(folder / "rows.jl", rows, list(Row.__struct_fields__))
    seconds = time.process_time() - began
    with (folder / "rows.jl").open() as file:
        return [json.loads(line)["text"] for line in file], seconds


def theirs(pages):
    """Plain text alone, which is the least that it can be asked for."""
    began = time.process_time()
    texts = [trafilatura.extract(page["html"], include_comments=False) or "" for page in pages]
    return texts, time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the sets that sets.py describes")
    parser.add_argument("--fold", type=int, choices=range(sets.FOLDS))
    parser.add_argument("--weights", type=Path, default=classifier.WEIGHTS_FILE)
    given = parser.parse_args()
    classifier.WEIGHTS_FILE = given.weights
    scores, seconds = {}, {}
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for name in sets.NAMES:
            pages = sets.read(given.folder, name)
            pages = [page for page in pages if given.fold in (None, sets.fold_of(page))]
            for who, run in (
                ("export", partial(ours, folder=Path(folder))),
                ("trafilatura", theirs),
            ):
                texts, spent = run(pages)
                scores.setdefault(who, []).append(score := sets.f1(name, pages, texts))
                seconds[who] = seconds.get(who, 0) + spent
                cost = 1000 * spent / len(pages)
                print(f"{name:9} {len(pages):5} pages  {who:12} F1 {score:.3f}  {cost:5.1f} ms")
    for who, figures in scores.items():
        print(f"{who}: mean F1 {fmean(figures):.3f}, {seconds[who]:.1f} CPU-seconds")


if __name__ == "__main__":
    main()
