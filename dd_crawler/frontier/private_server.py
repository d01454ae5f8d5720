"""The Redis server that a folder's workers and commands share when none is named.

Each user holds a shared lock on `users.lock`. The first starts keeper.py, which holds
`keeper.lock` while it lives. The kernel frees the locks of a process that is killed.
"""

import asyncio
import fcntl
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from dd_crawler.errors import UserError

_LONGEST_SOCKET_PATH = 100


def server_program() -> str | None:
    """The server on PATH, or beside this Python, where `make` may have put it."""
    folders = (None, str(Path(sys.executable).parent))
    found = (shutil.which(n, path=f) for f in folders for n in ("redis-server", "valkey-server"))
    return next(filter(None, found), None)


def _try_lock(file: IO[bytes], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class PrivateServer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        absolute = str(folder.absolute() / "redis.sock")
        self._socket = absolute if len(absolute) < _LONGEST_SOCKET_PATH else f"{folder}/redis.sock"

    async def join(self) -> str:
        """Start the server unless it runs, and give the path of its socket once it answers."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._users = (self._folder / "users.lock").open("ab")
        except OSError as error:
            raise UserError(
                f"Cannot keep the crawl in {self._folder.absolute()} ({error.strerror}): "
                "work in a folder that you can write to, or set REDIS_URL"
            ) from None
        await asyncio.to_thread(self._join)
        return self._socket

    def _join(self) -> None:
        fcntl.flock(self._users, fcntl.LOCK_SH)  # waits while a keeper stops its server
        keeper = None
        while not self._answers():
            if keeper and keeper.poll() is not None:
                raise UserError(
                    f"The private Redis does not start: see {self._folder / 'redis.log'}, "
                    "or set REDIS_URL"
                )
            keeper = keeper or self._start_keeper()
            time.sleep(0.01)

    def _start_keeper(self) -> subprocess.Popen[bytes] | None:
        with (self._folder / "keeper.lock").open("ab") as lock:
            if not _try_lock(lock):
                return None
            program = server_program()
            if not program:
                raise UserError(
                    "No redis-server or valkey-server on PATH: install one (apt install "
                    "redis-server, brew install redis), or name a server with -s REDIS_URL=..."
                )
            with (self._folder / "redis.log").open("ab") as log:
                return subprocess.Popen(
                    [sys.executable, "-IS", str(Path(__file__).with_name("keeper.py")), program],
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,  # Ctrl-C is for the workers, which need Redis to stop
                )

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(self._socket)
                probe.sendall(b"PING\r\n")
                return probe.recv(16).startswith(b"+PONG")
            except OSError:
                return False

    async def leave(self) -> None:
        """The last user waits for the server to stop, so that the folder is whole when it exits."""
        was_last = _try_lock(self._users)
        self._users.close()
        deadline = time.monotonic() + 2
        with (self._folder / "keeper.lock").open("ab") as lock:
            while was_last and not _try_lock(lock) and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
