"""A command in a child process, as its caller sees it. launcher/ is the other side."""

import contextlib
import json
import logging
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dd_crawler.errors import UserError

logger = logging.getLogger("dd_crawler")
_STOP, _RELEASE = b"s", b"r"


class ChildCommand:
    """The command ends when this object is closed or collected, or this process ends.

    `options` are its flags as keywords. They go through a pipe, so `ps` shows no secret.
    `descriptor` is one that the command is to have too.
    """

    def __init__(
        self,
        command: str,
        arguments: object,
        options: Mapping[str, object],
        descriptor: int | None = None,
    ) -> None:
        self.reported: dict[str, Any] = {}  # the latest value of each kind of event
        self.was_stopped = False
        is_list = isinstance(arguments, Iterable) and not isinstance(arguments, str | bytes)
        request = {
            "command": command,
            "arguments": plain(arguments if is_list else [arguments], "the first argument"),
            "options": {n: plain(v, n) for n, v in options.items() if v is not None},
            "caller": os.getpid(),
            "descriptor": descriptor,
        }
        try:
            self._start([] if descriptor is None else [descriptor])
        except OSError as error:
            raise UserError(f"Cannot start a process ({error}): check TMPDIR and ulimit") from None
        self._finalizer = weakref.finalize(self, _release, self._process, os.getpid())
        _send(self._process, json.dumps(request).encode() + b"\n")

    def _start(self, descriptors: list[int]) -> None:
        # Files, as a pipe that nobody reads would hold the command up.
        self.stdout = tempfile.TemporaryFile()  # noqa: SIM115
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._said = self._unread = b""
        self._stderr_position = 0
        ours, theirs = os.pipe()
        self._events = os.fdopen(ours, "rb", buffering=0)
        os.set_blocking(ours, False)
        self.owns(self.stdout, self._stderr, self._events)
        # The child imports what we would, such as this package and the user's pipelines.
        path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "dd_crawler.launcher", str(theirs)],
                stdin=subprocess.PIPE,
                stdout=self.stdout,
                stderr=self._stderr,
                pass_fds=[theirs, *descriptors],
                env=os.environ | {"PYTHONPATH": path},
                start_new_session=True,  # Ctrl-C is for the caller, which may catch it
            )
        finally:
            os.close(theirs)

    def owns(self, *files: Any) -> None:
        """These are closed when this object is collected."""
        weakref.finalize(self, _close, *files).atexit = False  # a caller's own exit code may read

    def has_ended(self, timeout: float = 0) -> bool:
        """Take in what the command has reported, waiting up to `timeout` seconds for news."""
        if "status" not in self.reported:
            events = select.poll()
            events.register(self._events, select.POLLIN)
            events.poll(timeout * 1000)
            status = self._process.poll()
            self._read_events()
            if status is not None:
                self.reported.setdefault("status", status)
            self._log_stderr()
        return "status" in self.reported

    def _read_events(self) -> None:
        *lines, self._unread = (self._unread + (self._events.read() or b"")).split(b"\n")
        for kind, value in map(json.loads, lines):
            self.reported[kind] = value
            if kind == "warning":
                logger.warning("%s", value)

    def _log_stderr(self) -> None:
        while block := os.pread(self._stderr.fileno(), 2**20, self._stderr_position):
            if not (whole := block[: block.rfind(b"\n") + 1]):
                return
            self._stderr_position += len(whole)
            self._said = (self._said + whole)[-4000:]
            for line in whole.decode(errors="replace").splitlines():
                logger.info("%s", line)

    @property
    def last_words(self) -> str:
        """The end of its standard error."""
        return self._said.decode(errors="replace").strip()

    def check(self) -> None:
        """Raise what went wrong with a command that has ended."""
        if error := self.reported.get("error"):
            raise UserError(error)
        status = self.reported["status"]
        if not status or (self.was_stopped and status in (-signal.SIGTERM, 128 + signal.SIGTERM)):
            return
        if number := -status if status < 0 else max(0, status - 128):
            raise UserError(f"The crawler was ended from outside ({signal.strsignal(number)})")
        raise RuntimeError(f"dd-crawler crashed:\n{self.last_words}")

    def wait(self) -> None:
        """Wait for the end of the command, and raise what went wrong."""
        try:
            while not self.has_ended(0.1):
                pass
        finally:
            self.close()
        self.check()

    def stop(self) -> None:
        """Ask the command to stop, as Ctrl-C does. It does not block."""
        self.was_stopped = True
        _send(self._process, _STOP)

    def close(self) -> None:
        """Stop the command, and wait until its processes and temporary files have gone."""
        self.was_stopped = self.was_stopped or "status" not in self.reported
        self._finalizer()


def _send(process: subprocess.Popen[bytes], message: bytes) -> None:
    assert process.stdin
    with contextlib.suppress(BrokenPipeError, ValueError):  # it has ended, or was released
        process.stdin.write(message)
        process.stdin.flush()


def _release(process: subprocess.Popen[bytes], owner: int) -> None:
    assert process.stdin
    if os.getpid() == owner:  # and not a fork of the caller
        _send(process, _RELEASE)  # a fork may hold the pipe open
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        if process.wait() < 0:  # the launcher was killed, and the command may live on
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def _close(*files: Any) -> None:
    for file in files:
        file.close()


def plain(value: object, name: str) -> Any:
    """The value as JSON can hold it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
        letters = "".join(letter for letter in "aimsx" if value.flags & getattr(re, letter.upper()))
        return f"(?{letters}){value.pattern}" if letters else value.pattern
    if isinstance(value, Mapping):
        return {str(plain(key, name)): plain(part, name) for key, part in value.items()}
    if isinstance(value, type):  # a component, which the child imports
        if value.__module__ == "__main__" or "<" in value.__qualname__:
            raise UserError(f"Workers cannot import {value.__name__}: move it to a module")
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "tolist"):  # NumPy's and pandas' numbers and arrays
        return plain(value.tolist(), name)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        parts = [plain(part, name) for part in value]
        return sorted(parts, key=str) if isinstance(value, set | frozenset) else parts
    raise UserError(f"Cannot use a {type(value).__name__} in {name}: give text, numbers or lists")
