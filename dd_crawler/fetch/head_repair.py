"""Reading a server whose reply heads libcurl refuses and browsers forgive.

One handle only makes the connection, by the usual rules. Another speaks HTTP through it, by way of
a socket pair, and the head's bad lines are dropped in between.
"""

import asyncio
import contextlib
import re
import socket
from typing import cast

import pycurl

from dd_crawler.fetch.connections import Connections
from dd_crawler.fetch.failures import is_bare_close
from dd_crawler.fetch.transfer import Transfer

_LONGEST_HEAD = 300 * 1024  # as libcurl's
_CHUNK = 65536
_HEAD_END = re.compile(rb"\n\r?\n")
_STATUS = re.compile(rb"(?is).{0,4}?HTTP/?[\d.]*[ \t]*(\d{3})?")
_FIELD = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*(.*?)[ \t]*")
_FOLD = re.compile(rb"\r?\n[ \t]+")


def repair_head(head: bytes) -> bytes:
    """What Chromium makes of a head. What it refuses too, such as two lengths, is left as it is."""
    if not (status := _STATUS.match(head)):
        return head
    fields: dict[tuple[bytes, bytes], bytes] = {}  # a line that is repeated counts once
    for line in _FOLD.sub(b" ", head[status.end() :]).replace(b"\0", b" ").splitlines()[1:]:
        if not (field := _FIELD.fullmatch(line.rstrip())):
            continue
        name, value = field[1].lower(), field[2]
        if name == b"content-length" and not value.replace(b",", b"").replace(b" ", b"").isdigit():
            continue
        if name == b"transfer-encoding":
            if b"chunked" not in value.lower():
                continue
            value = b"chunked"
        fields[name, value] = b"%s: %s\r\n" % (field[1], value)
    return b"HTTP/1.1 %s \r\n%s\r\n" % (status[1] or b"200", b"".join(fields.values()))


async def run_repaired(
    transfer: Transfer, url: str, connection: pycurl.Curl, connections: Connections
) -> None:
    """Run a transfer over `connection`, a handle that has connected with CONNECT_ONLY."""
    transfer.is_repaired = True
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        transfer.set(
            {
                pycurl.URL: "http:" + url.partition(":")[2],  # any TLS is the connection's
                pycurl.PROXY: "",
                pycurl.CONNECT_TO: ["::127.0.0.1:"],  # never used, and spares a look-up
                pycurl.OPENSOCKETFUNCTION: lambda *_: theirs,
                pycurl.SOCKOPTFUNCTION: lambda *_: pycurl.SOCKOPT_ALREADY_CONNECTED,
                pycurl.FRESH_CONNECT: 1,
                pycurl.FORBID_REUSE: 1,
            }
        )
        relay = asyncio.create_task(_relay(ours, connection))
        try:
            await transfer.run(connections)
            if relay.done() and not transfer.code:
                transfer.code = relay.result()
        finally:
            relay.cancel()
            await asyncio.wait([relay])


async def _relay(near: socket.socket, far: pycurl.Curl) -> int:
    """Carries one GET and its reply. Gives libcurl's code for how the connection ended."""
    loop = asyncio.get_running_loop()
    try:
        request = b""
        while not request.endswith(b"\r\n\r\n"):
            if not (chunk := await loop.sock_recv(near, _CHUNK)):
                return pycurl.E_SEND_ERROR
            request += chunk
        while request:
            try:
                request = request[far.send(request) :]
            except BlockingIOError:
                await asyncio.sleep(0.01)
        data, status = b"", b"1"
        while status == b"1":  # an interim reply, such as 103
            while not (end := _HEAD_END.search(data, 4)):
                if len(data) > _LONGEST_HEAD or not (chunk := await _receive(far)):
                    return pycurl.E_RECV_ERROR
                data += chunk
            head, data = repair_head(data[: end.end()]), data[end.end() :]
            status = head[9:10]
            await loop.sock_sendall(near, head)
        await loop.sock_sendall(near, data)
        while data := await _receive(far):
            await loop.sock_sendall(near, data)
    except (OSError, pycurl.error):
        return 0 if is_bare_close(far) else pycurl.E_RECV_ERROR
    finally:
        with contextlib.suppress(OSError):
            near.shutdown(socket.SHUT_WR)
    return 0


async def _receive(far: pycurl.Curl) -> bytes:
    loop, descriptor = asyncio.get_running_loop(), cast("int", far.getinfo(pycurl.ACTIVESOCKET))
    while True:
        with contextlib.suppress(BlockingIOError):
            return far.recv(_CHUNK)
        readable = asyncio.Event()
        loop.add_reader(descriptor, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(descriptor)
