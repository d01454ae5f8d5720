"""Runs a command and waits for all its descendants, so that their CPU time counts as its own.

A browser's processes outlive their parents, and would otherwise be counted nowhere. Linux only.
"""

import contextlib
import ctypes
import os
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            statuses[pid] = os.waitstatus_to_exitcode(status)
    return statuses[child]


if __name__ == "__main__":
    sys.exit(main())
