"""A server program that cannot outlive this process, even if this one is killed."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from typing import Self

from dd_crawler.browser.devtools.backend import UnusableError

# The shell's input closes when this process ends, however it ends. The shell then ends its whole
# process group. It does so too if the program exits by itself.
_TETHER = """
trap '' PIPE
("$@" </dev/null; kill -TERM $$) &
trap : TERM
read _
kill -TERM 0; sleep 0.3; rm -rf "$TMPDIR"; kill -KILL 0
"""


class Program:
    def __init__(self, process: subprocess.Popen[bytes], port: int, folder: str) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self._process = process
        self._folder = folder

    @classmethod
    async def serve(cls, *command: str, environment: Mapping[str, str] | None = None) -> Self:
        """Start it, and wait until it listens. `{port}` in an argument stands for a free port."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder = tempfile.mkdtemp(prefix="dd-crawler-")
        own = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *(a.replace("{port}", str(port)) for a in command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**own, **(environment or {}), "TMPDIR": folder},
            start_new_session=True,
        )
        program = cls(process, port, folder)
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        return program
                await asyncio.sleep(0.05)
            raise UnusableError(f"{command[0]} exits at once; run it by hand to see why")
        except BaseException:
            await program.stop()
            raise

    async def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        await asyncio.to_thread(self._process.wait)
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
