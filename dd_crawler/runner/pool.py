"""A run's workers: starting them, reading their messages, and restarting those that die."""

import logging
import signal
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.runner.channel import MAX_WARNINGS, MessageKind
from dd_crawler.runner.plan import Plan
from dd_crawler.runner.process import WorkerProcess, new_parent_pipe

_QUICK_CRASH = 20  # seconds
_MAX_QUICK_CRASHES = 8  # more than LEASE_LAPSE_LIMIT, so a page that kills workers fails first


class WorkerPool:
    def __init__(
        self, plan: Plan, crawl_name: str, seed_file: str | None, say: Callable[[str], None]
    ) -> None:
        self.error: UserError | None = None  # the first that a restart would not cure
        self.is_stopping = False
        self._plan = plan
        self._crawl_name = crawl_name
        self._seed_file = seed_file
        self._say = say
        self._parent_pipe = new_parent_pipe()
        self._running: dict[int, WorkerProcess] = {}
        self._started: set[int] = set()
        self._crashes: dict[int, str] = {}
        self._errors: dict[int, str] = {}
        self._quick_crashes: Counter[int] = Counter()
        self._warnings: set[str] = set()
        self._dead: list[WorkerProcess] = []

    def __len__(self) -> int:
        return len(self._running)

    @property
    def is_complete(self) -> bool:
        return len(self._started) == self._plan.workers

    @property
    def is_steady(self) -> bool:
        """Whether workers run, and `sync_with` has none to start and no death to report."""
        return bool(self._running) and self.is_complete and not self._dead

    def start(self, number: int = 1) -> None:
        if self.is_stopping:
            return
        log = self._plan.file_of(number, ".log")
        self._started.add(number)
        self._crashes.pop(number, None)
        level = logging.getLevelNamesMapping().get(self._plan.settings.get("LOG_LEVEL", ""), 0)
        seeds = self._seed_file if number == 1 else None
        command = self._plan.command_of(number, self._crawl_name, seeds)
        self._running[number] = WorkerProcess(command, log, level, self._parent_pipe)
        if self.is_stopping:  # a signal came meanwhile
            self._running[number].stop()

    def sync_with(self, live_workers: list[str]) -> list[str]:
        """Act on the crawl's list of workers, and give those on it that are known to be dead.

        The others start once the first has joined: by then the input has been checked, and they
        cannot take a crawl that is still being seeded for a finished one.
        """
        first = self._running.get(1)
        if first and not self.is_complete and _ids_of(first, live_workers):
            for number in range(2, self._plan.workers + 1):
                self.start(number)
        dead, self._dead = self._dead, []
        return [worker for process in dead for worker in _ids_of(process, live_workers)]

    def poll(self) -> None:
        for number, process in list(self._running.items()):
            status = process.status
            self._read_messages(number)
            if status is not None:
                del self._running[number]
                process.kill()
                if status:
                    self._dead.append(process)
                    self._handle_exit(number, process, status)

    def _read_messages(self, number: int) -> None:
        for kind, text in self._running[number].messages():
            if kind is MessageKind.WARNING:
                self._warn(text)
            else:
                (self._errors if kind is MessageKind.ERROR else self._crashes)[number] = text

    def _warn(self, warning: str) -> None:
        if warning in self._warnings or len(self._warnings) > MAX_WARNINGS:
            return
        self._warnings.add(warning)
        is_last = len(self._warnings) > MAX_WARNINGS
        self._say(f"More warnings are in {self._plan.folder}/worker-*.log" if is_last else warning)

    def _handle_exit(self, number: int, process: WorkerProcess, status: int) -> None:
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        cause = self._crashes.get(number, cause)
        is_quick = time.monotonic() - process.started < _QUICK_CRASH
        self._quick_crashes[number] = self._quick_crashes[number] + 1 if is_quick else 0
        if number in self._errors:
            self._fail(self._errors[number])
        elif error := _write_error(self._plan.folder):
            self._fail(full_disk(self._plan.folder, error))
        elif self._quick_crashes[number] >= _MAX_QUICK_CRASHES:
            log = self._plan.file_of(number, ".log")
            self._fail(f"Worker {number} keeps dying ({cause}): see {log}")
        elif not self.is_stopping:
            self._say(f"Worker {number} died ({cause}); restarting it")
            self.start(number)

    def _fail(self, message: str) -> None:
        self.error = self.error or UserError(message)
        self.stop()

    def stop(self) -> None:
        if not self.is_stopping:
            self.is_stopping = True
            for process in list(self._running.values()):
                process.stop()

    def kill(self) -> None:
        for process in list(self._running.values()):
            process.kill()


def full_disk(folder: Path, error: OSError) -> str:
    return (
        f"Cannot write to the disk of {folder} ({error.strerror}): make room, and run the same "
        "command to resume"
    )


def _write_error(folder: Path) -> OSError | None:
    """On a full disk a worker may die anywhere, and of any exception."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(2**16))
    except OSError as error:
        return error
    return None


def _ids_of(process: WorkerProcess, workers: list[str]) -> list[str]:
    return [name for name in workers if name.startswith(f"{socket.gethostname()}-{process.pid}-")]
