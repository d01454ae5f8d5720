"""The pipe on which the caller is told what happens."""

import contextlib
import json
import os

# All events fit the pipe, so a caller that is busy never holds the command up.
_MAX_WARNINGS = 25
_MAX_WARNING_LENGTH = 400


class Events:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._warnings = 0

    def send(self, kind: str, value: object) -> None:
        line = json.dumps([kind, value], ensure_ascii=False).encode(errors="replace")
        with contextlib.suppress(BrokenPipeError):  # the caller has gone
            os.write(self._descriptor, line + b"\n")

    def warn(self, text: str) -> None:
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            self.send("warning", text[:_MAX_WARNING_LENGTH])
