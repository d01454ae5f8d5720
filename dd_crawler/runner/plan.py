"""What a run is to do, and the `crawl` command that each of its workers is."""

from dataclasses import dataclass
from pathlib import Path

TOPIC_ARGUMENTS = ("keywords", "examples", "page_clf", "clf")


@dataclass(frozen=True)
class Plan:
    seeds: list[str]  # as typed
    folder: Path
    workers: int
    arguments: dict[str, str]  # the spider's
    settings: dict[str, str]  # those that were given, by flag or by -s
    writes_warc: bool
    prints_urls: bool

    @property
    def topic(self) -> dict[str, str]:
        return {name: self.arguments[name] for name in TOPIC_ARGUMENTS if name in self.arguments}

    @property
    def spider(self) -> str:
        return "deepdeep" if self.topic else "dd_crawler"

    def file_of(self, worker: int, ending: str) -> Path:
        return self.folder / f"worker-{worker}{ending}"

    def command_of(self, worker: int, crawl_name: str, seed_file: str | None) -> list[str]:
        arguments = self.arguments | ({"seeds": seed_file} if seed_file else {})
        settings = {"WARC_FILE": str(self.file_of(worker, ".warc.gz"))} if self.writes_warc else {}
        settings |= self.settings
        settings["CRAWL_NAME"] = crawl_name
        settings["RESPONSE_LOG_FILE"] = str(self.file_of(worker, ".log.jl"))
        command = ["dd-crawler", "crawl", self.spider]
        command += ["-o", f"gzip:{self.file_of(worker, '_items.jl')}"]
        for flag, values in (("-a", arguments), ("-s", settings)):
            for name, value in values.items():
                command += [flag, f"{name}={value}"]
        return command
