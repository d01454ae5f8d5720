"""Web sites on loopback that record what they are asked."""

import contextlib
import selectors
import socket
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler


@dataclass
class Hit:
    """One request, as the server saw it."""

    host: str
    method: str
    path: str
    headers: Message
    body: bytes
    started: float
    ended: float | None = None


@dataclass
class Reply:
    """`body` is text, bytes, or an iterator of bytes that is sent until the client leaves."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def page(*links, text="", title=""):
    anchors = "".join(f'<a href="{link}">{link}</a> ' for link in links)
    return f"<html><head><title>{title}</title></head><body><p>{text}</p>{anchors}</body></html>"


def redirect(target, status=302, **headers):
    return Reply("", status, {"Location": target, **headers})


def tree(size, fan_out=4):
    """Pages /0 to /size-1, each linking to its children and to the root."""
    return {
        f"/{n}": page(
            "/0", *(f"/{c}" for c in range(n * fan_out + 1, min(size, (n + 1) * fan_out + 1)))
        )
        for n in range(size)
    }


class Site:
    """`pages` is a dict by path, or a function of a Hit. A page is HTML, a Reply, a function of a
    Hit that gives either, or None for 404."""

    def __init__(self, pages, host, tls, delay, port):
        self.pages, self.host, self.tls, self.delay = pages, host, tls, delay
        self.hits = []
        self.listener = socket.create_server((host, port), backlog=512)
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def __call__(self, path):
        return self.url + path

    @property
    def page_hits(self):
        return [hit for hit in self.hits if hit.path != "/robots.txt"]

    @property
    def paths(self):
        """What was asked for, in order, apart from robots.txt."""
        return [hit.path for hit in self.page_hits]

    def reply_to(self, hit):
        found = self.pages(hit) if callable(self.pages) else self.pages.get(hit.path)
        found = found(hit) if callable(found) else found
        if found is None:
            return Reply("Not found", 404)
        return found if isinstance(found, Reply) else Reply(found, delay=self.delay)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, started = self.server, time.monotonic()
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        hit = Hit(site.host, self.command, self.path, self.headers, body, started)
        site.hits.append(hit)
        reply = site.reply_to(hit)
        time.sleep(reply.delay)
        hit.ended = time.monotonic()
        self._send(reply)

    do_POST = do_PUT = do_HEAD = do_GET

    def _send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": "text/html; charset=utf-8"}
        headers |= (
            {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        )
        self.send_response(reply.status)
        for name, values in (headers | reply.headers).items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD" and reply.status not in (204, 304):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *args):
        pass


class Web:
    """Each site has an address of its own, so each is a site to the crawler."""

    def __init__(self):
        self.sites = []
        self._selector = selectors.DefaultSelector()
        self._closed = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def site(self, pages, *, host=None, tls=None, delay=0, port=0):
        """`tls` is a server's SSLContext. `delay` holds back each page that is plain HTML."""
        number = len(self.sites)
        host = host or f"127.0.{10 + number // 250}.{1 + number % 250}"
        site = Site(pages, host, tls, delay, port)
        self.sites.append(site)
        self._selector.register(site.listener, selectors.EVENT_READ, site)
        return site

    def _accept(self):
        while not self._closed:
            for key, _ in self._selector.select(0.02):
                connection, peer = key.fileobj.accept()
                threading.Thread(
                    target=_serve, args=(connection, peer, key.data), daemon=True
                ).start()

    def close(self):
        self._closed = True
        self._thread.join()
        self._selector.close()
        for site in self.sites:
            site.listener.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


def _serve(connection, peer, site):
    with contextlib.suppress(OSError), connection:
        stream = site.tls.wrap_socket(connection, server_side=True) if site.tls else connection
        with stream:
            _Handler(stream, peer, site)
