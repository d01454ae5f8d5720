"""Forks the command, and stays to stop it and clean up, however it or the caller ends."""

import fcntl
import json
import os
import select
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from dd_crawler.launcher.events import Events

_POLL = 0.1
_LONGEST_FOLDER = 70  # bytes, so that the path of Redis's socket in it is not too long


def main() -> None:
    events = Events(int(sys.argv[1]))
    line = bytearray()
    while b"\n" not in (block := os.read(0, 2**20)):
        if not block:
            return
        line += block
    end, _, orders = block.partition(b"\n")
    request = json.loads(line + end)
    is_temporary = request["command"] == "run" and "output" not in request["options"]
    folder = _temporary_folder() if is_temporary else None
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the caller may ignore these
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (command := os.fork()):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from dd_crawler.launcher.command import execute

        sys.exit(execute(request, folder, events))
    _Watcher(command, request["caller"], events).watch(orders, until_released=is_temporary)
    if folder:
        _remove(folder)


def _temporary_folder() -> Path:
    fits = len(os.fsencode(tempfile.gettempdir())) + len("/dd-12345678") <= _LONGEST_FOLDER
    return Path(tempfile.mkdtemp(prefix="dd-", dir=None if fits else "/tmp"))


class _Watcher:
    def __init__(self, command: int, caller: int, events: Events) -> None:
        self._command: int | None = command  # its process, while it runs
        self._caller = caller
        self._events = events
        self._is_stopping = self._is_released = False
        self._wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop())

    def watch(self, orders: bytes, *, until_released: bool) -> None:
        while True:
            # A fork of the caller may keep the pipe open after the caller has gone.
            self._is_released |= bool(orders.strip(b"s")) or os.getppid() != self._caller
            if orders or self._is_released:
                self._stop()
            self._reap()
            if not self._command and (self._is_released or not until_released):
                return
            pipes = [self._wakeups] if self._is_released else [self._wakeups, 0]
            ready = select.select(pipes, [], [], _POLL)[0]
            if self._wakeups in ready:
                os.read(self._wakeups, 100)
            orders = (os.read(0, 100) or b"r") if 0 in ready else b""

    def _stop(self) -> None:
        """Once: a second signal would make a run kill its workers."""
        if self._command and not self._is_stopping:
            self._is_stopping = True
            os.kill(self._command, signal.SIGTERM)

    def _reap(self) -> None:
        if self._command and (ended := os.waitpid(self._command, os.WNOHANG))[0]:
            self._command = None
            self._events.send("status", os.waitstatus_to_exitcode(ended[1]))


def _remove(folder: Path) -> None:
    """Redis's keeper holds its lock until the last worker has gone, and Redis after it."""
    for path in folder.glob(".redis/keeper.lock"):
        with path.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
