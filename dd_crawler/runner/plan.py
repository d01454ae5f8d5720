"""What a run is to do, and the `crawl` command line of each of its workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from os.path import abspath, expanduser, isfile
from pathlib import Path

from scrapy.settings import default_settings

from dd_crawler.focus.options import FILE_ARGUMENTS, TOPIC_ARGUMENTS
from dd_crawler.login.accounts import Account
from dd_crawler.options.persistence import declarations

INPUT_FILES = ("PIPELINE_FILE", "HEADERS_FILE", "LOGIN_CREDENTIALS", "RENDER_RECIPES")
STORED_PAGES = ".stored-pages.sqlite"
_PATH_ENDINGS = (*INPUT_FILES, "_FILE", "_FOLDER", "_STORE", "_LOG", "PROFILE")


@dataclass(frozen=True)
class Plan:
    seeds: list[str]  # as typed
    folder: Path
    workers: int
    arguments: dict[str, str]  # the spider's
    settings: dict[str, str]  # those that were given, by flag or by -s
    unset: tuple[str, ...]  # settings that the crawl is to forget
    writes_warc: bool | None  # None leaves it as the crawl has it
    prints_urls: bool
    refreshes: bool = False
    accounts: tuple[Account, ...] = ()  # those of --login, which only Redis keeps

    @property
    def topic(self) -> dict[str, str]:
        return {name: self.arguments[name] for name in TOPIC_ARGUMENTS if name in self.arguments}

    @property
    def spider(self) -> str:
        return "deepdeep" if self.topic else "dd_crawler"

    @property
    def stored_pages_file(self) -> Path:
        return self.folder / STORED_PAGES

    def file_of(self, worker: int, ending: str) -> Path:
        return self.folder / f"worker-{worker}{ending}"

    def command_of(self, worker: int, crawl_name: str, seed_file: str | None) -> list[str]:
        arguments = self.arguments | ({"seeds": seed_file} if seed_file else {})
        settings = {"WARC_FILE": str(self.file_of(worker, ".warc.gz"))} if self.writes_warc else {}
        settings |= self.settings
        settings["UNSET"] = ",".join(self.unset)
        settings["CRAWL_NAME"] = crawl_name
        settings["RESPONSE_LOG_FILE"] = str(self.file_of(worker, ".log.jl"))
        if self.stored_pages_file.exists():
            settings["STORED_PAGES_FILE"] = str(self.stored_pages_file)
        command = ["dd-crawler", "crawl", self.spider]
        command += ["-o", f"gzip:{self.file_of(worker, '_items.jl')}"]
        for flag, values in (("-a", arguments), ("-s", settings)):
            for name, value in values.items():
                command += [flag, f"{name}={value}"]
        return command


def absolute_settings(settings: Mapping[str, str], base: Path) -> dict[str, str]:
    """With paths that mean the same in any working folder."""

    def is_path(name: str, value: str) -> bool:
        if name == "EMBEDDING_MODEL":  # or else a model on the hub
            return bool(value) and (base / expanduser(value)).is_dir()  # noqa: PTH111
        if name.endswith("_BIN"):  # or else a program on PATH
            return "/" in value
        is_text = name in declarations() and declarations()[name].type is str
        return is_text and name.endswith(_PATH_ENDINGS) and bool(value) and "://" not in value

    return {n: _absolute(v, base) if is_path(n, v) else v for n, v in settings.items()}


def absolute_arguments(arguments: Mapping[str, str], base: Path) -> dict[str, str]:
    paths = {name: _absolute(arguments[name], base) for name in arguments.keys() & FILE_ARGUMENTS}
    # Keywords may be too long for a Path.
    return {**arguments, **{n: path for n, path in paths.items() if isfile(path)}}  # noqa: PTH113


def _absolute(path: str, base: Path) -> str:
    return abspath(base / expanduser(path))  # noqa: PTH100, PTH111, as links must stay links


def closest_setting(name: str) -> str | None:
    """The setting of which this name seems a misspelling."""
    known = {*declarations(), *dir(default_settings)}
    close = [] if name in known else get_close_matches(name.upper(), known, 1, cutoff=0.85)
    return close[0] if close else None
