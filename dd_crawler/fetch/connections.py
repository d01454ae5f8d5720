"""libcurl's transfers and its pool of connections, driven by the event loop."""

import asyncio
import selectors
import time

import pycurl

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class Connections:
    """The loop watches one selector that holds all of libcurl's sockets. That costs less than a
    watcher for each request, and a round of the loop serves all that are ready at once."""

    def __init__(self, most_kept: int) -> None:
        self.loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self.in_use: set[int] = set()  # the sockets of transfers that are under way
        self._timer: asyncio.Handle | None = None
        self._due = 0.0
        self._endings: dict[pycurl.Curl, asyncio.Future[int]] = {}
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, most_kept)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self.loop.add_reader(self._selector.fileno(), self._serve_sockets)

    def start(self, curl: pycurl.Curl) -> asyncio.Future[int]:
        """The future gives libcurl's result code. However it ends, call `remove`."""
        self._multi.add_handle(curl)
        ending = self._endings[curl] = self.loop.create_future()
        return ending

    def remove(self, curl: pycurl.Curl) -> None:
        if ending := self._endings.pop(curl, None):
            ending.cancel()
            self._multi.remove_handle(curl)

    def _watch(self, what: int, descriptor: int, *_: object) -> None:
        if descriptor in self.in_use:
            self.in_use.remove(descriptor)
            self._selector.unregister(descriptor)
        if events := _EVENTS.get(what):
            self.in_use.add(descriptor)
            self._selector.register(descriptor, events)

    def _set_timer(self, milliseconds: int) -> None:
        """libcurl names a time for each request that starts or ends. To wake early is harmless."""
        due = time.monotonic() + milliseconds / 1000
        if milliseconds < 0 or (self._timer and self._due <= due):
            return
        if self._timer:
            self._timer.cancel()
        self._timer, self._due = self.loop.call_later(milliseconds / 1000, self._serve_timer), due

    def _serve_timer(self) -> None:
        self._timer = None
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        if not self._timer:  # libcurl does not name a time twice
            self._set_timer(self._multi.timeout())
        self._collect()

    def _serve_sockets(self) -> None:
        for key, _ in self._selector.select(0):
            self._multi.socket_action(key.fd, 0)
        self._collect()

    def _collect(self) -> None:
        _, done, failed = self._multi.info_read()
        for curl in done:
            self._end(curl, 0)
        for curl, code, _ in failed:
            self._end(curl, code)

    def _end(self, curl: pycurl.Curl, code: int) -> None:
        if not (ending := self._endings[curl]).done():
            ending.set_result(code)

    def close(self) -> None:
        for curl in list(self._endings):
            self.remove(curl)
        self._multi.close()
        if self._timer:
            self._timer.cancel()
        self.loop.remove_reader(self._selector.fileno())
        self._selector.close()
