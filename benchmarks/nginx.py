"""Serving a folder with nginx, as any number of sites on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from benchmarks.processes import Process, find_program, free_port

_ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
_LOOKUP = "try_files $uri $uri.html @absent;"
_CONFIG = """
{modules}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 32000; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    log_format hits "$msec $status $sent_http_content_type\\t$host $request_uri";
    access_log hits.log hits buffer=256k;
    types {{ text/html html; text/plain txt py; image/svg+xml svg; image/png png; text/css css; }}
    charset utf-8;
    keepalive_requests 1000000;
    server {{
        {listen}
        {tls}
        {cookies}
        root "{root}";
        location / {{ {answer} }}
        location @file {{ {lookup} }}
        location @absent {{
            if ($uri = /robots.txt) {{ return 200 "User-agent: *\\nDisallow: /private/\\n"; }}
            return 404;
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Hit:
    """One request, as the server saw it."""

    time: float
    status: int
    content_type: str
    host: str
    path: str  # as it was sent


@dataclass(frozen=True)
class Web:
    origins: list[str]  # such as http://127.0.1.1:8000
    certificate: Path | None
    process: Process

    def hits(self) -> list[Hit]:
        """Every request, in the order answered. It stops the server, which completes its log."""
        self.process.stop()
        hits = []
        for line in self.process.log.with_name("hits.log").read_text().splitlines():
            reply, request = line.split("\t")
            time, status, content_type = reply.split(" ", 2)
            hits.append(Hit(float(time), int(status), content_type, *request.split(" ", 1)))
        return hits

    def pages(self) -> set[str]:
        """The HTML pages that were fetched, each as host and unescaped path."""
        return {
            hit.host + unquote(hit.path)
            for hit in self.hits()
            if hit.status == 200 and hit.content_type.startswith("text/html")
        }


@contextmanager
def serve(
    root: Path,
    folder: Path,
    *,
    sites: int = 1,
    https: bool = False,
    latency: float = 0,
    cookies: bool = False,
) -> Iterator[Web]:
    """Serves `root` on 127.0.1.1, 127.0.1.2 and so on, with the server's own files in `folder`.

    `/a` is also answered by the file `a.html`. With `https`, replies are gzipped too.
    """
    hosts = [f"127.0.{1 + n // 250}.{1 + n % 250}" for n in range(sites)]
    port = free_port(hosts[0])
    folder = (folder / f"nginx-{port}").resolve()
    folder.mkdir(parents=True)
    if latency and not _ECHO_MODULE.exists():
        raise SystemExit("Slow sites need nginx's echo module: install libnginx-mod-http-echo.")
    certificate = _certify(hosts, folder) if https else None
    config = _CONFIG.format(
        modules=f"load_module {_ECHO_MODULE};" if latency else "",
        listen="".join(f"listen {host}:{port}{' ssl' * https};\n" for host in hosts),
        tls="ssl_certificate cert.pem; ssl_certificate_key key.pem; gzip on;" * https,
        cookies="add_header Set-Cookie visit=$request_id;" * cookies,
        root=root.resolve(),
        answer=f"echo_sleep {latency}; echo_exec @file;" if latency else _LOOKUP,
        lookup=_LOOKUP,
    )
    (folder / "nginx.conf").write_text(config)
    command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with Process(command, folder / "nginx.log") as process:
        process.wait_for_port(hosts[-1], port)
        yield Web([f"http{'s' * https}://{host}:{port}" for host in hosts], certificate, process)


def _certify(hosts: list[str], folder: Path) -> Path:
    names = ",".join(f"IP:{host}" for host in hosts)
    request = (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=benchmark "
        f"-keyout key.pem -out cert.pem -addext subjectAltName={names}"
    )
    command = [find_program("openssl"), *request.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"
