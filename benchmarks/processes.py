"""Child processes whose CPU time, memory and wall-clock time are measured."""

import compileall
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# As pip does for an installed package, such as a rival. Python may be told to keep no bytecode.
compileall.compile_dir(CHECKOUT / "dd_crawler", quiet=1)


@dataclass(frozen=True)
class Usage:
    """What a process took from its start to its exit, with the children that it waited for."""

    status: int
    cpu: float
    wall: float
    megabytes: float


class Process:
    """A running command. Its output goes to `log`, and leaving the `with` block ends it."""

    def __init__(
        self, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        # A proxy would take requests off loopback.
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        self.log = log
        self._usage: Usage | None = None
        self._started = time.monotonic()
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                cwd=log.parent,
                env={**inherited, "PYTHONPATH": str(CHECKOUT), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.pid = self._child.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self, timeout: float) -> Usage | None:
        """None if it is still running after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while self._usage is None:
            pid, status, used = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self._child.returncode = os.waitstatus_to_exitcode(status)
                self._usage = Usage(
                    status=self._child.returncode,
                    cpu=used.ru_utime + used.ru_stime,
                    wall=time.monotonic() - self._started,
                    megabytes=used.ru_maxrss / 1024,
                )
            elif time.monotonic() >= deadline:
                break
            else:
                time.sleep(0.01)
        return self._usage

    def stop(self) -> Usage:
        """Ends it if it still runs. May be called again, for the usage."""
        ending = signal.SIGTERM
        usage = self.wait(0)
        while usage is None:
            os.kill(self.pid, ending)
            usage, ending = self.wait(10), signal.SIGKILL
        return usage

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])

    def wait_for_port(self, host: str, port: int) -> None:
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and self.wait(0.01) is None:
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    return
        raise SystemExit(f"Nothing came up on {host}:{port}:\n{self.last_words()}")


def find_program(*names: str) -> str:
    for name in names:
        if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return found
    raise SystemExit(f"{names[0]} is not on PATH: install it with the system's package manager.")


def free_port(host: str = "127.0.0.1") -> int:
    with socket.socket() as probe:
        probe.bind((host, 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class RedisServer:
    url: str
    process: Process


@contextmanager
def redis_server(folder: Path, *arguments: object) -> Iterator[RedisServer]:
    """An empty Redis that stores nothing on disk, unless `arguments` say so."""
    port = free_port()
    program = find_program("redis-server", "valkey-server")
    command = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", *arguments]
    with Process(command, folder / f"redis-{port}.log") as process:
        process.wait_for_port("127.0.0.1", port)
        yield RedisServer(f"redis://127.0.0.1:{port}", process)
