"""Serving the universities corpus: 260 hosts under .localhost, told apart by the Host header."""

import json
import lzma
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.harvest.webs import UNIVERSITY_TOPICS, Pages, Topic
from dd_crawler.urls import resolve

_HOME_PAGES = 4  # the corpus starts with them


@contextmanager
def serve_universities(corpus: Path) -> Iterator[Pages]:
    """`corpus` is xz-compressed JSON lines with `url`, `topics` and `html`."""
    html: dict[str, str] = {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            page = html.get(f"http://{self.headers['Host']}{self.path}")
            body = (page or "").encode()
            self.send_response(404 if page is None else 200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        port = f"localhost:{server.server_port}"
        with lzma.open(corpus, "rt") as lines:
            rows = [json.loads(line.replace("localhost:PORT", port)) for line in lines]
        by_url = {resolve(row["url"]) or "": row for row in rows}
        html |= {url: row["html"] for url, row in by_url.items()}
        topics = [
            Topic(name, *words, {url for url, row in by_url.items() if name in row["topics"]})
            for name, words in UNIVERSITY_TOPICS.items()
        ]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Pages(list(html), html.__getitem__, topics, list(html)[:_HOME_PAGES])
        server.shutdown()
