"""The user's examples: URLs, text files and folders of them, each wanted or unwanted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from dd_crawler.errors import UserError
from dd_crawler.focus.model.updates import LONGEST_TEXT, ModelUpdate
from dd_crawler.focus.model.words import MINUS, Words, nfc
from dd_crawler.textfiles import open_text
from dd_crawler.urls import fingerprint

_MOST = 100
_LONGEST_FILE = 2_000_000
_MARKUP = re.compile(r"<(?:!doctype html|html|body|p|div)[\s>]", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_WRAPPING = " \t\xa0\u200b\"',;"


@dataclass
class Examples:
    labels: dict[str, bool] = field(default_factory=dict)  # as in TopicSpec.examples
    urls: list[str] = field(default_factory=list)  # to be fetched
    updates: list[ModelUpdate] = field(default_factory=list)  # of the files

    @property
    def wanted(self) -> int:
        return sum(self.labels.values())


def files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            yield path


def text_in(path: Path, html_to_text: Callable[[str], str]) -> str:
    with open_text(path, "example") as file:
        text = file.read(_LONGEST_FILE)
    if "\0" in text or text.count("\ufffd") * 20 > len(text):
        raise UserError(f"The example {path} is not text: save it as UTF-8 text or HTML")
    return html_to_text(text) if _MARKUP.search(text, 0, 2000) else text


def read_examples(
    given: str, to_url: Callable[[str], str], html_to_text: Callable[[str], str]
) -> Examples:
    """`given` is a list of examples, or a folder of wanted ones. `to_url` may raise ValueError."""
    examples = Examples()
    for source, is_wanted in _listed(Path(given).expanduser(), to_url):
        if isinstance(source, str):
            key = fingerprint(source).hex()
            examples.urls += [] if key in examples.labels else [source]
        elif text := _stems(text_in(source, html_to_text)):
            key = xxh3_64_hexdigest(text)
            examples.updates.append(ModelUpdate.of_example(is_wanted, text))
        else:
            raise UserError(f"The example {source} has no words: leave it out")
        if examples.labels.setdefault(key, is_wanted) != is_wanted:
            raise UserError(f"The example {source} is both wanted and unwanted: keep one")
        if len(examples.urls) + len(examples.updates) > _MOST:
            raise UserError(
                f"{given} has over {_MOST} examples: make a page_clf of them with "
                "`dd-crawler train pages`"
            )
    if not examples.labels:
        raise UserError(f"{given} has no examples: put a URL or a file's name on each line")
    return examples


def _stems(text: str) -> bytes:
    return Words(nfc(text)).ids[:LONGEST_TEXT].astype("<u4").tobytes()


def _listed(path: Path, to_url: Callable[[str], str]) -> Iterator[tuple[str | Path, bool]]:
    if path.is_dir():
        yield from ((file, True) for file in files_in(path))
        return
    with open_text(path, "list of examples") as file:
        lines = file.read(_LONGEST_FILE).splitlines()
    for number, line in enumerate(lines, 1):
        entry = _COMMENT.sub("", line).strip(_WRAPPING)
        name = entry.lstrip(MINUS + "+").strip(_WRAPPING)
        if not name or (number == 1 and name.lower() in ("url", "urls", "example", "examples")):
            continue
        is_wanted = entry[0] not in MINUS
        local = path.parent / Path(name).expanduser() if name[:2] == "~/" else path.parent / name
        if "://" not in name and len(name.encode()) < 250 and "\0" not in name and local.exists():
            yield from ((f, is_wanted) for f in (files_in(local) if local.is_dir() else [local]))
            continue
        try:
            if "://" not in name and name.lower().endswith((".txt", ".md", ".htm", ".html")):
                raise ValueError
            yield to_url(name), is_wanted
        except ValueError:
            raise UserError(
                f"Line {number} of {path}, {name[:60]!r}, is neither an http(s) URL nor a file "
                "beside the list: put one of those on each line"
            ) from None
