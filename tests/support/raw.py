"""Servers that answer with exact bytes, and the HTTP client on its own to ask them."""

import asyncio
import contextlib
import socket
import socketserver
import struct
import threading
import time

from dd_crawler.fetch.http import Fetch, HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError

RESET, HANG = "reset", "hang"


class RawServer(socketserver.ThreadingTCPServer):
    """It sends every request the same parts, which are bytes or RESET or HANG, and hangs up."""

    daemon_threads = True

    def __init__(self, *parts, tls=None, host="127.0.0.1", port=0):
        super().__init__((host, port), _Answer)
        self.parts, self.tls, self.requests = parts, tls, []
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}/"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Answer(socketserver.BaseRequestHandler):
    def handle(self):
        server, stream = self.server, self.request
        with (
            contextlib.suppress(OSError),
            server.tls.wrap_socket(stream, server_side=True) if server.tls else stream as end,
        ):
            if not (request := end.recv(65536)):
                return
            server.requests.append(request)
            for part in server.parts:
                if part == RESET:
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                elif part == HANG:
                    end.recv(1)
                else:
                    end.sendall(part)
                    time.sleep(0.01)


def head(*lines, status=b"HTTP/1.1 200 OK"):
    return b"\r\n".join((status, *lines, b"", b""))


def fetch_all(*requests, **settings):
    """In turn, by one client: for each request its Reply, or its FetchError."""

    async def ask():
        client, results = HttpClient(NetworkOptions.read(settings), {}), []
        try:
            for request in requests:
                if isinstance(request, str):
                    request = Fetch(request, on_seed_host=True, pages_only=True)
                try:
                    results.append(await client.fetch(request))
                except FetchError as error:
                    results.append(error)
        finally:
            await client.close()
        return results

    return asyncio.run(ask())


def result_of(request, **settings):
    """The body, or the reason that there is none."""
    (result,) = fetch_all(request, **settings)
    return result.reason if isinstance(result, FetchError) else result.body
