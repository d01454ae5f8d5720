"""`dd-crawler serve` on a free port, and nginx in front of it."""

import contextlib
import http.client
import json
import re
import socket
import subprocess

from tests.support.programs import program
from tests.support.servers import free_port, make_certificate, wait_until

# As little as works: nginx's default Host header names the upstream server, not the proxy.
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /crawler/ { proxy_pass %s; }
    }
}
"""


class Server:
    def __init__(self, cli, token="", **settings):
        self.process = cli.start("serve", "--port", 0, env={"DD_CRAWLER_TOKEN": token}, **settings)
        said = wait_until(lambda: self.process.stdout or self.process.stderr)
        self.url, self.port = re.search(r"http://127.0.0.1:(\d+)/", said).group(0, 1)

    def ask(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, data, headers)
        with connection.getresponse() as reply:
            text = reply.read().decode()
        connection.close()
        return reply.status, json.loads(text) if "json" in reply.headers["Content-Type"] else text


@contextlib.contextmanager
def behind_nginx(server, folder):
    """Gives the server's address with TLS and a path prefix."""
    port = free_port()
    make_certificate(folder, "127.0.0.1")
    (folder / "nginx.conf").write_text(_NGINX % (port, server.url))
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]

    def listens():
        assert nginx.poll() is None, (folder / "nginx.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as nginx:
        try:
            wait_until(listens, what="nginx")
            yield f"https://127.0.0.1:{port}/crawler/"
        finally:
            nginx.kill()
