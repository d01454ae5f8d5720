"""The Redis server that a folder's workers and commands share when none is named.

Each user holds a shared lock on `users.lock`. The first starts keeper.py, which holds
`keeper.lock` while it or its server lives. The kernel frees the locks of a process that is killed.
"""

import asyncio
import errno
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from dd_crawler.errors import UserError
from dd_crawler.frontier.memory import total_memory

_LONGEST_SOCKET_PATH = 100  # bytes
_SHARE_OF_MEMORY = 0.25  # rewriting the append-only file can double it, and workers need the rest
_LEAST_FREE = 2**20
_POLL = 0.01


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
    def __init__(self, folder: Path, maxmemory_mb: int) -> None:
        self._folder = folder
        self._maxmemory = maxmemory_mb * 2**20
        self._starting = asyncio.Lock()
        absolute = str(folder.absolute() / "redis.sock")
        fits = len(os.fsencode(absolute)) < _LONGEST_SOCKET_PATH
        self._socket = absolute if fits else f"{folder}/redis.sock"

    async def join(self) -> str:
        """Start the server unless it runs, and give the path of its socket once it answers."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._users = (self._folder / "users.lock").open("ab")
        except OSError as error:
            raise self.cannot_write(error.strerror) from None
        try:
            while not _try_lock(self._users, fcntl.LOCK_SH):  # a keeper is stopping its server
                await asyncio.sleep(_POLL)
            await self.ensure_running()
        except BaseException:
            self._users.close()
            raise
        return self._socket

    def cannot_write(self, cause: str | None) -> UserError:
        return UserError(
            f"Cannot keep the crawl in {self._folder.absolute()} ({cause}): free some disk space "
            "or allow writing there, and run the same command; or set REDIS_URL"
        )

    async def ensure_running(self) -> None:
        """Wait until the server answers, and start a keeper for it if there is none."""
        async with self._starting:
            keeper = None
            while not self._users.closed and not await self._answers():
                if keeper and keeper.poll() is not None:
                    raise self._failure()
                try:
                    keeper = keeper or self._start_keeper()
                except OSError as error:
                    raise self.cannot_write(error.strerror) from None
                await asyncio.sleep(_POLL)

    def _failure(self) -> UserError:
        if shutil.disk_usage(self._folder).free < _LEAST_FREE:  # then the log is silent too
            return self.cannot_write(os.strerror(errno.ENOSPC))
        log = self._folder / "redis.log"
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        return UserError(
            f"The private Redis does not start ({last_line.rpartition(' # ')[2]}): "
            f"see {log}, or set REDIS_URL"
        )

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
            maxmemory = self._maxmemory or int(total_memory() * _SHARE_OF_MEMORY)
            keeper = Path(__file__).with_name("keeper.py")
            with (self._folder / "redis.log").open("ab") as log:
                return subprocess.Popen(
                    [sys.executable, "-IS", keeper, program, str(maxmemory), str(lock.fileno())],
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,  # Ctrl-C is for the workers, which need Redis to stop
                )

    async def _answers(self) -> bool:
        """A limit that the user gave is set on the way, as another user may have started it."""
        limit = b"CONFIG SET maxmemory %d\r\n" % self._maxmemory if self._maxmemory else b""
        loop = asyncio.get_running_loop()
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(self._socket)
                probe.sendall(b"PING\r\n" + limit)
                reply = await loop.sock_recv(probe, 1024)
            except OSError:
                return False
        return reply.startswith((b"+PONG", b"-MISCONF"))  # with a full disk it can still be read

    async def leave(self) -> None:
        """The last user waits for the server to stop, so that the folder is whole when it exits."""
        if self._users.closed:
            return
        was_last = _try_lock(self._users)
        self._users.close()
        deadline = time.monotonic() + 2
        with (self._folder / "keeper.lock").open("ab") as lock:
            while was_last and not _try_lock(lock) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL)
