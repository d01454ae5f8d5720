"""Labelled pages, from folders named by their labels or from tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.focus.config import html_to_text
from dd_crawler.focus.model.examples import files_in, text_in
from dd_crawler.focus.training.rows import rows_in
from dd_crawler.scope.seeds import seed_url

_WANTED = {"1", "1.0", "true", "yes", "y", "wanted", "relevant", "positive", "pos", "good"}
_UNWANTED = {"0", "0.0", "-1", "false", "no", "n", "unwanted", "irrelevant", "negative", "neg"}
_UNWANTED |= {"bad", "other"}


@dataclass
class Labelled:
    is_wanted: bool
    text: str = ""
    url: str = ""  # to be fetched, if there is no text


def read_labelled(source: Path, wanted: set[str]) -> Iterator[Labelled]:
    """With `wanted`, those labels in lower case are wanted and all others are not."""
    if not source.is_dir():
        yield from _in_table(source, wanted)
        return
    has_folders = any(path.is_dir() and path.name[0] != "." for path in source.iterdir())
    is_label = not has_folders or source.name.lower() in _WANTED | _UNWANTED | wanted
    for file in files_in(source):
        label, *rest = file.relative_to(source).parts
        if is_label or rest:  # a file beside the labels' folders is a note, not a page
            label = source.resolve().name if is_label else label
            yield Labelled(_is_wanted(label, wanted, str(file)), text_in(file, html_to_text))


def _in_table(path: Path, wanted: set[str]) -> Iterator[Labelled]:
    for number, row in rows_in(path):
        where = f"line {number} of {path}"
        label = row.get("label")
        text, html = row.get("text"), row.get("html") or row.get("raw_content")
        if label in (None, "") or not (text or html or row.get("url")):
            raise UserError(
                f"There is no label, or no page, on {where}: it needs `label`, and one of `text`, "
                "`html` and `url`, which a CSV file names in its first line"
            )
        is_wanted = _is_wanted(str(label), wanted, where)
        if "\ufffd" in f"{label}{text}" and ".csv" in path.name.lower():
            raise UserError(f"The text on {where} is not UTF-8: save the file as CSV UTF-8")
        if text or html:
            yield Labelled(is_wanted, str(text) if text else html_to_text(str(html)))
            continue
        try:
            yield Labelled(is_wanted, url=seed_url(str(row["url"])))
        except ValueError as problem:
            raise UserError(f"Cannot use the URL on {where}: {problem}") from None


def _is_wanted(label: str, wanted: set[str], where: str) -> bool:
    label = label.strip().lower()
    if not wanted and label not in _WANTED | _UNWANTED:
        raise UserError(
            f"The label {label[:40]!r} of {where} is not 1 or 0, or wanted or unwanted: say which "
            "labels are wanted with --wanted LABEL"
        )
    return label in (wanted or _WANTED)
