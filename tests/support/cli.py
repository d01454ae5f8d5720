"""Running `dd-crawler` as a user does: real processes, in a folder of their own."""

import gzip
import json
import os
import subprocess
import sys

from tests.support.forking import ROOT, Forked

COMMAND = ("-m", "dd_crawler")
NEW_INTERPRETER = ("-P", *COMMAND)  # never forked, for a test of what the command imports


def read_lines(path):
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rb") as file:
        return [json.loads(line) for line in file]


def _can_fork(program, env, popen):
    """Whether nothing is asked for that takes effect only as an interpreter starts."""
    return (
        sys.platform == "linux"
        and program == COMMAND
        and not popen
        and not any(name.startswith("PYTHON") for name in env)
    )


class Process:
    def __init__(self, program, arguments, folder, number, env, popen):
        self._out, self._err = folder / f"{number}.stdout", folder / f"{number}.stderr"
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment = inherited | {"PYTHONPATH": f"{ROOT}{os.pathsep}{folder}"} | env
        if "preexec_fn" in popen:  # under a limit on files' size, Python would save cut bytecode
            environment["PYTHONDONTWRITEBYTECODE"] = "1"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            if _can_fork(program, env, popen):
                self.popen = Forked(arguments, folder, environment, self._out, self._err)
            else:
                popen = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **popen}
                command = [sys.executable, *program, *arguments]
                self.popen = subprocess.Popen(command, cwd=folder, env=environment, **popen)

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

    def start(self, *arguments, env=None, popen=None, program=COMMAND, **settings):
        words = [str(argument) for argument in arguments]
        for name, value in (self.settings | settings).items():
            words += [] if value is None else ["-s", f"{name}={value}"]
        process = Process(program, words, self.folder, len(self.processes), env or {}, popen or {})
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
