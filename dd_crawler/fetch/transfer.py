"""One request and its reply, on a libcurl handle that may then serve another."""

import asyncio
import errno
from collections import defaultdict
from collections.abc import Mapping

import pycurl

from dd_crawler.fetch import content_types, short_length
from dd_crawler.fetch.body import BodyBuffer, BodyTotals, decoded
from dd_crawler.fetch.connections import Connections
from dd_crawler.fetch.failures import (
    NO_DISK,
    NO_FILES,
    failure_of,
    is_bare_close,
    own_trouble,
    unwanted,
)
from dd_crawler.fetch.request import Fetch
from dd_crawler.records import FetchError

_ERROR_BODY = 256 * 1024
_LARGE_BODY = 256 * 1024
_REDIRECT_BODY_WAIT = 2  # seconds for a body that nobody needs, to keep its connection
_EXCESS_WAIT = 1  # seconds of silence that end a body which has reached its stated length
_LONGEST_TIMEOUT = 20 * 86400  # seconds; libcurl takes 31 bits of milliseconds
_STOP = -1  # a callback's answer that ends the transfer


class Transfer:
    """libcurl calls the `_on` methods. They must not raise, nor touch the handle."""

    def __init__(self, settings: Mapping[int, object], incoming: BodyTotals) -> None:
        self.curl = pycurl.Curl()
        self.set(settings)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        self.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._on_data)
        self._incoming = incoming
        self._buffer = BodyBuffer(incoming)
        self._is_receiving = False

    def set(self, settings: Mapping[int, object]) -> None:
        for option, value in settings.items():
            self.curl.setopt(option, value)

    def prepare(self, request: Fetch, limit: int, deadline: float) -> None:
        self._request = request
        self._limit = limit
        self._truncates = request.truncates
        self.deadline = deadline
        self._timer: asyncio.TimerHandle | None = None  # for an end before the deadline
        self.code = 0  # libcurl's result
        self.is_sent = False
        self.is_repaired = False  # it is relayed by head_repair.py
        self.has_head = False
        self._is_in_head = False  # between the status line and the blank one
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.values: dict[bytes, bytes] = {}  # by lower-case name; repeats are joined by commas
        self._kind: bytes | None = None  # the content type, if only a page will do
        self._refusal: FetchError | None = None
        self._is_truncated = False
        self._page_limit: int | None = None  # set while `_limit` is that of other content
        self.lacks_end = False  # whether only its Content-Length says that the page is whole
        self.saw_excess = False
        self._buffer.clear()

    async def run(self, connections: Connections, *, stays: bool = False) -> None:
        """With `stays`, it is for the caller to remove the handle from the connections."""
        seconds = min(max(self.deadline - connections.loop.time(), 0), _LONGEST_TIMEOUT)
        self.curl.setopt(pycurl.TIMEOUT_MS, int(seconds * 1000) + 2)  # never before the deadline
        self._ending = connections.start(self.curl)
        try:
            self.code = await self._ending
            if self._is_in_head:  # a redirect may be cut off there
                self._index_headers()
            if self._kind in content_types.PAGE_TYPES:
                self._check_length(connections)
        finally:
            if self._timer:
                self._timer.cancel()
            if not stays:
                connections.remove(self.curl)
            self._incoming.count -= self._is_receiving
            self._is_receiving = False

    def _check_length(self, connections: Connections) -> None:
        """It needs the connection, so it comes before the handle is removed."""
        if self._request.ignores_length:
            self.code = 0 if self._has_stated_length() and not self._is_truncated else self.code
            return
        if self.code or not self._has_stated_length() or b"content-encoding" in self.values:
            return
        self.lacks_end = not short_length.has_end_tag(self._buffer.tail()) and (
            not short_length.has_end_tag(self._buffer.read())
        )
        if self.lacks_end and not self.is_repaired:
            is_tls = self._request.url.startswith("https")
            connection = self.values.get(b"connection", b"")
            self.saw_excess = short_length.saw_excess(
                self.curl, connection, connections.in_use, is_tls=is_tls
            )

    def _has_stated_length(self) -> bool:
        length = self.values.get(b"content-length", b"")[:30]
        is_stated = length.isdigit() and b"transfer-encoding" not in self.values
        return is_stated and self._buffer.size >= int(length)

    def _end_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        if not self._ending.done():
            self._ending.set_result(pycurl.E_OPERATION_TIMEDOUT)

    def _on_connected(self, *_: object) -> int:
        self.is_sent = True
        if self._request.on_sent:
            self._request.on_sent()
        return pycurl.PREREQFUNC_OK

    def _on_header(self, line: bytes) -> int | None:
        name, colon, value = line.partition(b":")
        if self._is_in_head and colon:
            if name := name.strip():
                self.headers.append((name, value.strip()))
        elif self.has_head or not self.is_sent:  # a trailer, or a proxy's answer to CONNECT
            pass
        elif not self._is_in_head:
            code = line.partition(b" ")[2].lstrip()[:3]
            self.status, self._is_in_head = int(code) if code.isdigit() else 200, True
        elif self.status < 200:  # such as 103 Early Hints: the reply is still to come
            self.status, self.headers, self._is_in_head = 0, [], False
        elif not line.strip():
            self._index_headers()
            self._check_head()
            return _STOP if self._refusal else None
        return None

    def _index_headers(self) -> None:
        self._is_in_head = False
        self.values = {name.lower(): value for name, value in self.headers}
        if len(self.values) < len(self.headers):
            repeats = defaultdict(list)
            for name, value in self.headers:
                repeats[name.lower()].append(value)
            self.values = {name: b",".join(values) for name, values in repeats.items()}

    @property
    def _is_redirect(self) -> bool:
        return 300 <= self.status < 400 and b"location" in self.values

    def _check_head(self) -> None:
        self.has_head = self._is_receiving = True
        self._incoming.count += 1
        if self.status >= 300:
            self._limit, self._truncates = _ERROR_BODY, True
            if self._is_redirect:
                self._end_in(_REDIRECT_BODY_WAIT)
            return
        if self._request.pages_only:
            self._kind = kind = content_types.type_and_charset(
                self.values.get(b"content-type", b"")
            )[0]
            other = self._request.accepts_other
            if other and other.may_have_type(kind):
                self._page_limit = self._limit
                self._limit = self._limit and max(self._limit, other.max_size)
                return
            may_be_html = kind in content_types.PAGE_TYPES or kind in content_types.OPEN_TYPES
            may_be_document = (
                self._request.accepts_documents and kind in content_types.DOCUMENT_TYPES
            )
            if not (may_be_html or may_be_document):
                self._refusal = unwanted("not_a_page", self.status)
                return
            if kind in content_types.DOWNLOAD_TYPES:
                return  # it is too large only if its first bytes show a PDF
        length = self.values.get(b"content-length", b"")[:30]
        is_over = self._limit and length.isdigit() and int(length) > self._limit
        if is_over and not self._truncates and b"transfer-encoding" not in self.values:
            self._refusal = unwanted("too_large", self.status)

    def _on_data(self, chunk: bytes) -> int | None:
        buffer = self._buffer
        try:
            buffer.write(chunk)
        except OSError as error:
            is_files = error.errno in (errno.EMFILE, errno.ENFILE)
            self._refusal = own_trouble(NO_FILES if is_files else NO_DISK)
            return _STOP
        if self._limit and buffer.size > self._limit:
            self._is_truncated = True
            return _STOP
        if self._request.ignores_length and self._has_stated_length():
            self._end_in(_EXCESS_WAIT)
        if (
            self._kind is not None
            and self._page_limit is None
            and self._kind not in content_types.PAGE_TYPES
            and buffer.size - len(chunk) < content_types.SNIFFED <= buffer.size
            and b"content-encoding" not in self.values
            and not self._is_wanted(self._kind, buffer.read())
        ):
            self._refusal = unwanted("not_a_page", self.status)
            return _STOP
        return None

    def _is_wanted(self, kind: bytes, body: bytes) -> bool:
        return content_types.is_page(kind, body) or bool(
            self._request.accepts_documents and content_types.document_type(kind, body)
        )

    def failure(self) -> FetchError:
        return failure_of(self.code, self.curl, is_sent=self.is_sent, has_head=self.has_head)

    async def body(self, one_at_a_time: asyncio.Lock) -> bytes:
        """The whole body, decoded. Raises FetchError."""
        if self._refusal:
            raise self._refusal
        if not self.has_head and not self._is_redirect:
            raise self.failure()
        limit, size = self._limit, self._buffer.size
        if self._is_truncated and not self._truncates:
            raise unwanted("too_large", self.status)
        if size <= _LARGE_BODY:
            body, is_whole = self._decode(min(limit or _LARGE_BODY, _LARGE_BODY))
        if size > _LARGE_BODY or len(body) > _LARGE_BODY:
            body = b""
            async with one_at_a_time:
                if self._request.make_room:
                    await self._request.make_room()
                body, is_whole = self._decode(limit)
        if limit and len(body) > limit:
            if not self._truncates:
                raise unwanted("too_large", self.status)
            return body[:limit]
        if self.status >= 300:  # the status says what matters, whatever became of the body
            return body
        if not is_whole and not (self._is_truncated and body):
            raise self.failure()
        other = self._request.accepts_other
        if other and self._page_limit is not None and other.matches(body):
            return body
        if self._kind is not None and not self._is_wanted(self._kind, body):
            raise unwanted("not_a_page", self.status)
        if self._page_limit and len(body) > self._page_limit:
            raise unwanted("too_large", self.status)
        return body

    def _decode(self, limit: int) -> tuple[bytes, bool]:
        data, has_ended = self._buffer.read(), not self.code or self._has_only_closed()
        is_framed = b"content-length" in self.values or b"transfer-encoding" in self.values
        has_no_body = self.status in (204, 205) or self._request.method == "HEAD"
        if not data and has_ended and (is_framed or has_no_body):
            return b"", True
        encoding = self.values.get(b"content-encoding", b"")
        is_page = self._kind is not None and self._kind not in content_types.DOCUMENT_TYPES
        return decoded(data, encoding, limit, has_ended=has_ended, is_page=is_page)

    def _has_only_closed(self) -> bool:
        """Many servers end a body of no stated length without closing TLS, as browsers allow."""
        return (
            self.code == pycurl.E_RECV_ERROR
            and is_bare_close(self.curl)
            and self.values.keys().isdisjoint((b"content-length", b"transfer-encoding"))
            and self.curl.getinfo(pycurl.INFO_HTTP_VERSION) < pycurl.CURL_HTTP_VERSION_2_0
        )

    def clear(self) -> None:
        self._buffer.clear()
        self._refusal = None
        del self._request
