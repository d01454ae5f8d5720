"""Running `dd-crawler` as a user does: real processes, in a folder of their own."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def read_lines(path):
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rb") as file:
        return [json.loads(line) for line in file]


class Process:
    def __init__(self, command, folder, number, env, **popen):
        self._out, self._err = folder / f"{number}.stdout", folder / f"{number}.stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            popen = {"stdin": subprocess.DEVNULL, **popen}
            self.popen = subprocess.Popen(
                command, cwd=folder, env=env, stdout=out, stderr=err, **popen
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait(self, status=0, timeout=120):
        """Wait for the end, and check the exit status unless `status` is None."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running:\n{self.stderr}") from None
        assert status in (None, self.popen.returncode), f"{self.popen.returncode}\n{self.stderr}"
        return self

    def error(self):
        """The one line with which the command failed."""
        lines = self.wait(status=1).stderr.splitlines()
        assert len(lines) == 1, self.stderr
        return lines[0]


class Cli:
    """Upper-case keywords are settings, and None takes a default one away."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.settings = settings
        self.processes = []

    def start(self, *arguments, env=None, popen=None, program=("-m", "dd_crawler"), **settings):
        command = [sys.executable, *program, *map(str, arguments)]
        for name, value in (self.settings | settings).items():
            command += [] if value is None else ["-s", f"{name}={value}"]
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment = inherited | {"PYTHONPATH": f"{ROOT}{os.pathsep}{self.folder}"} | (env or {})
        process = Process(command, self.folder, len(self.processes), environment, **(popen or {}))
        self.processes.append(process)
        return process

    def run(self, *arguments, **settings):
        return self.start(*arguments, **settings).wait()

    def worker(self, seeds=(), *arguments, spider="dd_crawler", output=None, **settings):
        """Start a worker that writes out/N_items.jl and out/N.log.jl."""
        number = len(self.processes)
        if seeds:
            (self.folder / f"seeds{number}.txt").write_text("\n".join(seeds))
            arguments = ("-a", f"seeds=seeds{number}.txt", *arguments)
        settings = {"RESPONSE_LOG_FILE": f"out/{number}.log.jl", **settings}
        output = output or f"out/{number}_items.jl"
        return self.start("crawl", spider, *arguments, "-o", output, **settings)

    def crawl(self, seeds=(), *arguments, workers=1, **settings):
        """Crawl to the end. Only the first worker gets the seeds, and it is what is returned."""
        started = [self.worker(() if n else seeds, *arguments, **settings) for n in range(workers)]
        return next(iter([worker.wait() for worker in started]))

    def items(self):
        return [
            item for path in sorted(self.folder.glob("out/*items.jl*")) for item in read_lines(path)
        ]

    def urls(self):
        return sorted(item["url"] for item in self.items())

    def log(self):
        lines = [line for path in self.folder.glob("out/*.log.jl") for line in read_lines(path)]
        return sorted(lines, key=lambda line: line["time"])

    def outcomes(self):
        """The latest (outcome, reason) of each URL."""
        return {line["url"]: (line["outcome"], line["reason"]) for line in self.log()}

    def stats(self, spider="dd_crawler", **settings):
        self.run("queue_stats", spider, "-o", "stats.json", **settings)
        return json.loads((self.folder / "stats.json").read_text())

    def close(self):
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()
