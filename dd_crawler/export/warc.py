"""Pages as WARC 1.1 records."""

from dataclasses import dataclass
from http.client import responses
from importlib.metadata import version
from io import BytesIO
from typing import Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from dd_crawler.export.appender import Appender, gzip_member
from dd_crawler.export.cdr import without_cookie_value
from dd_crawler.records import Reply

# The body is stored decoded, so under their own names these would mislead a reader.
_TRANSPORT_HEADERS = (b"content-encoding", b"transfer-encoding", b"content-length")


@dataclass(frozen=True, slots=True)
class Capture:
    reply: Reply
    timestamp: str
    # The content type of a body that the server never sent, such as one that a browser made.
    rendered_as: str | None = None


class WarcFile(Appender):
    """Each record is a gzip member, so readers can seek to it and a torn one can be cut off."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path.removesuffix('.gz')}.gz", gzipped=True, lines=False)
        self._buffer = BytesIO()
        self._writer = WARCWriter(self._buffer, gzip=False, warc_version="1.1")
        self._has_info = False

    def add(self, capture: Capture) -> None:
        self._pending.append(capture)

    def _encode(self, records: list[Capture]) -> bytes:
        members = [self._member(self._record(capture)) for capture in records]
        if members and not self._has_info:
            self._has_info = True
            about = {
                "software": f"dd-crawler/{version('dd-crawler')}",
                "format": "WARC File Format 1.1",
            }
            members.insert(0, self._member(self._writer.create_warcinfo_record(None, about)))
        return b"".join(members)

    def _record(self, capture: Capture) -> Any:
        reply, rendered_as = capture.reply, capture.rendered_as
        return self._writer.create_warc_record(
            reply.url,
            "resource" if rendered_as else "response",
            BytesIO(reply.body),
            len(reply.body),
            warc_content_type=rendered_as,
            warc_headers_dict={"WARC-Date": capture.timestamp},
            http_headers=None if rendered_as else _http_headers(reply),
        )

    def _member(self, record: Any) -> bytes:
        self._buffer.seek(0)
        self._buffer.truncate()
        self._writer.write_record(record)
        return gzip_member(self._buffer.getvalue())


def _http_headers(reply: Reply) -> Any:
    headers = []
    for name, value in reply.headers:
        if name.lower() in _TRANSPORT_HEADERS:
            name = b"X-Crawler-" + name
        elif name.lower() == b"set-cookie":
            value = without_cookie_value(value)
        headers.append((name.decode("ascii", "ignore"), value.decode(errors="replace")))
    headers.append(("Content-Length", str(len(reply.body))))
    status = f"{reply.status} {responses.get(reply.status, 'Unknown')}"
    return StatusAndHeaders(status, headers, protocol="HTTP/1.1")
