"""A small program that runs the private Redis while it has users, and restarts it if it dies.

Its argument is the server's path, and its working folder the crawl's. It imports only the
standard library, to start at once.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time

_SETTINGS = (
    "--port 0 --unixsocket redis.sock --unixsocketperm 600 --dir . --pidfile redis.pid "
    "--appendonly yes --appendfsync everysec --maxmemory-policy noeviction --loglevel warning"
)
_QUICK_DEATHS = 3


def main(program: str) -> None:
    unused = threading.Event()

    def await_last_user() -> None:
        # The lock stays ours until we exit, which holds newcomers back until the server is down.
        fcntl.flock(os.open("users.lock", os.O_RDWR), fcntl.LOCK_EX)
        unused.set()

    threading.Thread(target=await_last_user, daemon=True).start()
    failed_starts = 0
    while failed_starts < _QUICK_DEATHS and not unused.is_set():
        server = subprocess.Popen([program, *_SETTINGS.split(), "--save", ""])
        while server.poll() is None and not unused.wait(0.1):
            pass
        while server.poll() is None:  # a server that is still starting ignores the first request
            server.terminate()
            time.sleep(0.02)
        failed_starts = failed_starts + 1 if server.returncode > 0 else 0


if __name__ == "__main__":
    main(sys.argv[1])
