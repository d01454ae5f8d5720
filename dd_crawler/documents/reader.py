"""Has PDFs read in other processes, where a crash or an endless loop costs only that PDF."""

import asyncio
import contextlib
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from pathlib import Path

import orjson

from dd_crawler.documents.options import DocumentOptions
from dd_crawler.extract.document import DocumentInfo, first_line

_PROGRAM = Path(__file__).with_name("pdf.py")
_PROCESSES = 2  # so that one slow PDF does not hold up the others
# The process limits its own CPU time. One that hangs without using any gets this many times more.
_HANG_FACTOR = 4
_STARTUP_SECONDS = 20


class UnreadableError(Exception):
    """Its message is the reason, as in `pdf_encrypted`."""


class PdfReader:
    """A process starts when a PDF first needs it, and then serves one after another."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(_PROCESSES)
        self._idle: list[Process] = []

    async def read(self, pdf: bytes, options: DocumentOptions) -> tuple[str, DocumentInfo]:
        async with self._room:
            process = await self._process()
            try:
                async with asyncio.timeout(options.pdf_timeout * _HANG_FACTOR + _STARTUP_SECONDS):
                    answer = orjson.loads(await _exchange(process, pdf, options))
            except (ConnectionError, asyncio.IncompleteReadError):
                is_late = await process.wait() == -signal.SIGPROF
                raise UnreadableError("pdf_too_slow" if is_late else "pdf_broken") from None
            except TimeoutError:
                await _end(process)
                raise UnreadableError("pdf_too_slow") from None
            except asyncio.CancelledError:
                await _end(process)
                raise
            self._idle.append(process)
        if "reason" in answer:
            raise UnreadableError(answer["reason"])
        text, title = answer["text"], answer["title"] or first_line(answer["text"])
        return text, DocumentInfo(title, answer["author"], answer["published"], answer["links"])

    async def _process(self) -> Process:
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
        # In a session of its own, Ctrl-C does not reach it. It ends when its input closes.
        command = sys.executable, "-P", str(_PROGRAM)
        return await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _exchange(process: Process, pdf: bytes, options: DocumentOptions) -> bytes:
    assert process.stdin and process.stdout
    process.stdin.write(f"{len(pdf)} {options.pdf_max_pages} {options.pdf_timeout}\n".encode())
    process.stdin.write(pdf)
    await process.stdin.drain()
    return await process.stdout.readexactly(int(await process.stdout.readuntil(b"\n")))


async def _end(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
