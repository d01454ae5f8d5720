"""Reading an output folder's `runs.jl`, which has a line for each run."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from dd_crawler.errors import UserError

RUNS = "runs.jl"
MODEL_FILE = "model.joblib"  # beside it: a focused crawl's model, as it last was
FORMAT = 2
RunLine = dict[str, Any]


def read_runs(folder: Path) -> list[RunLine]:
    path, runs = folder / RUNS, []
    for text in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(orjson.JSONDecodeError):  # torn by a kill
            runs.append(orjson.loads(text))
    if not all(isinstance(run, dict) and run.get("format") in (1, FORMAT) for run in runs):
        raise UserError(
            f"{path} is not in format {FORMAT}: upgrade dd-crawler, or use a new folder"
        )
    return runs


def changes_since(run: RunLine) -> float:
    """When the run began, or the refresh that it resumed."""
    return float(run.get("changes_since") or datetime.fromisoformat(run["started"]).timestamp())
