"""A small program that runs the private Redis while it has users, and restarts it if it dies.

Its arguments are the server's path, its maxmemory and the descriptor of `keeper.lock`. Its working
folder is the crawl's. It imports only the standard library, to start at once.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

_SETTINGS = (
    "--port 0 --unixsocket redis.sock --unixsocketperm 600 --dir . --pidfile redis.pid "
    "--appendonly yes --appendfsync everysec --maxmemory-policy noeviction --loglevel warning"
)
# Stops the server when its input closes, as it does if the keeper is killed.
_WATCHDOG = 'read -r _; for _ in 1 2 3 4 5; do kill "$0" 2>/dev/null || exit; sleep 1; done'
_QUICK_DEATHS = 3
_BLOCK = 65536


def trim_zeros(path: Path) -> None:
    """After a power cut a file may end in zeros, which Redis refuses. It accepts a torn command."""
    with path.open("r+b") as file:
        size = end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - _BLOCK))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
        if end < size:
            file.truncate(end)


def main(program: str, maxmemory: str, lock: str) -> None:
    unused = threading.Event()

    def await_last_user() -> None:
        # The lock stays ours until we exit, which holds newcomers back until the server is down.
        fcntl.flock(os.open("users.lock", os.O_RDWR), fcntl.LOCK_EX)
        unused.set()

    threading.Thread(target=await_last_user, daemon=True).start()
    failed_starts = 0
    while failed_starts < _QUICK_DEATHS and not unused.is_set():
        for path in Path().glob("appendonlydir/*.incr.aof"):
            trim_zeros(path)
        server = subprocess.Popen(
            [program, *_SETTINGS.split(), "--maxmemory", maxmemory, "--save", ""],
            pass_fds=[int(lock)],  # so that no second server starts on its files while it lives
            restore_signals=False,  # a limit on file size is then an error to report, not a death
        )
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(server.pid)], stdin=subprocess.PIPE
        )
        while server.poll() is None and not unused.wait(0.1):
            pass
        while server.poll() is None:  # a server that is still starting ignores the first request
            server.terminate()
            time.sleep(0.02)
        watchdog.kill()
        watchdog.communicate()
        failed_starts = failed_starts + 1 if server.returncode > 0 else 0


if __name__ == "__main__":
    main(*sys.argv[1:])
