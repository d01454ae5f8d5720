"""`scrape` for a Python caller: one scraper for all its calls, until none has come for a while.

Each request is a socket, passed over the one that the caller gave. The URL comes on it, and the
reply goes back as a line of JSON: the item, or an error's text.
"""

import argparse
import asyncio
import contextlib
import json
import os
import signal
import socket

import uvloop

from dd_crawler.commands.base import CommandMixin
from dd_crawler.commands.scrape import Command
from dd_crawler.errors import UserError
from dd_crawler.scraping.request import url_to_scrape
from dd_crawler.scraping.scraper import Scraper

_IDLE = 10  # seconds


def serve(command: CommandMixin, opts: argparse.Namespace, descriptor: int) -> None:
    assert isinstance(command, Command)
    command.configure(opts)
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(asyncio.CancelledError):
        uvloop.run(_Server(command, opts, socket.socket(fileno=descriptor)).run())


class _Server:
    def __init__(self, command: Command, opts: argparse.Namespace, requests: socket.socket) -> None:
        self._command, self._opts, self._requests = command, opts, requests
        self._answers: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        loop, task, has_request = (
            asyncio.get_running_loop(),
            asyncio.current_task(),
            asyncio.Event(),
        )
        assert task and self._command.settings
        loop.add_signal_handler(signal.SIGTERM, task.cancel)  # so that a browser is closed
        self._requests.setblocking(False)
        async with Scraper(self._command.settings) as scraper, asyncio.TaskGroup() as group:
            loop.add_reader(self._requests, has_request.set)
            try:
                while self._accept(scraper, group):
                    has_request.clear()
                    try:
                        await asyncio.wait_for(has_request.wait(), _IDLE)
                    except TimeoutError:
                        if not self._answers:  # what was sent before this can still be read
                            self._requests.shutdown(socket.SHUT_RD)
            finally:
                loop.remove_reader(self._requests)

    def _accept(self, scraper: Scraper, group: asyncio.TaskGroup) -> bool:
        """False once no more requests can come."""
        with contextlib.suppress(BlockingIOError):
            while descriptors := socket.recv_fds(self._requests, 1, 1)[1]:
                os.set_inheritable(descriptors[0], False)
                answer = group.create_task(self._answer(scraper, descriptors[0]))
                self._answers.add(answer)
                answer.add_done_callback(self._answers.discard)
            return False
        return True

    async def _answer(self, scraper: Scraper, descriptor: int) -> None:
        loop, typed = asyncio.get_running_loop(), b""
        with socket.socket(fileno=descriptor) as caller, contextlib.suppress(ConnectionError):
            caller.setblocking(False)
            while block := await loop.sock_recv(caller, 2**16):
                typed += block
            try:
                url = url_to_scrape(typed.decode(errors="replace"))
                (reply,) = await self._command.lines_of(scraper, url, self._opts)
            except UserError as error:
                reply = json.dumps(str(error)).encode()
                if scraper.has_stopped:  # the next call gets a new one
                    self._requests.shutdown(socket.SHUT_RD)
            await loop.sock_sendall(caller, reply + b"\n")
