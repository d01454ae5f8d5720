"""`dd_crawler.scrape`. Calls that come close together share a child process, which saves its
start-up and keeps them all within each site's delay."""

import asyncio
import contextlib
import json
import os
import socket
import threading
from functools import lru_cache
from pathlib import Path
from typing import Unpack

from dd_crawler.errors import UserError
from dd_crawler.library.child import ChildCommand, plain
from dd_crawler.library.keywords import ScrapeKeywords
from dd_crawler.library.page import Page

_AT_ONCE = 16  # async calls, each of which holds a socket
_KEPT_SCRAPERS = 4


def scrape(url: str, **options: Unpack[ScrapeKeywords]) -> Page:
    """Fetch one page as `dd-crawler scrape` does. If there is none, UserError says why."""
    scraper, connection = _ask(url, options)
    reply = b""
    with connection, connection.makefile("rb") as file, contextlib.suppress(ConnectionError):
        reply = file.read()
    return scraper.page_from(reply)


async def scrape_async(url: str, **options: Unpack[ScrapeKeywords]) -> Page:
    """`scrape`, without blocking the event loop."""
    loop, blocks = asyncio.get_running_loop(), []
    async with _room_in(loop):
        scraper, connection = await asyncio.to_thread(_ask, url, options)
        with connection, contextlib.suppress(ConnectionError):
            connection.setblocking(False)
            while block := await loop.sock_recv(connection, 2**20):
                blocks.append(block)
    return await asyncio.to_thread(scraper.page_from, b"".join(blocks))


@lru_cache(8)
def _room_in(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_AT_ONCE)


class _Scraper:
    """The caller's side of launcher/scraping.py."""

    def __init__(self, options: ScrapeKeywords) -> None:
        self._lock = threading.Lock()
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._child = ChildCommand("scrape", [], options, theirs.fileno())
        self._child.owns(self._requests)

    def ask(self, url: str) -> socket.socket:
        """The connection on which the reply comes. Raises ConnectionError if it takes no more."""
        ours, theirs = socket.socketpair()
        ours.settimeout(None)  # whatever the caller's default is
        try:
            with theirs:
                socket.send_fds(self._requests, [b"?"], [theirs.fileno()])
        except OSError:
            ours.close()
            raise
        with contextlib.suppress(ConnectionError):  # `page_from` finds the cause
            ours.sendall(url.encode(errors="replace"))
            ours.shutdown(socket.SHUT_WR)
        return ours

    def retire(self) -> None:
        """It answers what it has been asked, and ends."""
        with contextlib.suppress(OSError):
            self._requests.shutdown(socket.SHUT_WR)

    def has_ended(self) -> bool:
        with self._lock:
            return self._child.has_ended()

    def page_from(self, reply: bytes) -> Page:
        from dd_crawler.library.extraction import pages_of

        self.has_ended()  # for its warnings
        if not reply.endswith(b"\n"):
            raise self.failure()
        if not reply.startswith(b"{"):
            raise UserError(json.loads(reply))
        if not (page := pages_of([reply])[0]):
            raise UserError("A pipeline has removed the item's `url` or content: keep them")
        return page

    def failure(self) -> UserError:
        try:
            with self._lock:
                self._child.wait()
        except UserError as error:
            return error
        return UserError("The scraper was stopped")


_scrapers: dict[str, _Scraper] = {}
_lock = threading.Lock()


def _ask(url: object, options: ScrapeKeywords) -> tuple[_Scraper, socket.socket]:
    from dd_crawler.library import extraction  # noqa: F401, as its libraries add to os.environ

    if not isinstance(url, str):
        raise UserError(f"Cannot scrape a {type(url).__name__}: give one URL as text")
    key = json.dumps([plain(options, "the options"), str(Path.cwd()), dict(os.environ)])
    with _lock:
        for ended in [name for name, scraper in _scrapers.items() if scraper.has_ended()]:
            del _scrapers[ended]
        if scraper := _scrapers.get(key):
            with contextlib.suppress(ConnectionError):  # it has just left for being idle
                return scraper, scraper.ask(url)
            _scrapers[f"leaving {id(scraper)}"] = _scrapers.pop(key)  # it is still answering
        for old in list(_scrapers.values())[: 1 - _KEPT_SCRAPERS]:
            old.retire()
        scraper = _scrapers[key] = _Scraper(options)
        try:
            return scraper, scraper.ask(url)
        except ConnectionError:
            raise scraper.failure() from None


def _forget_scrapers() -> None:
    """A fork of the caller starts its own."""
    global _lock
    _lock = threading.Lock()
    _scrapers.clear()


os.register_at_fork(after_in_child=_forget_scrapers)
