"""Real Redis servers on loopback."""

import socket
import subprocess
import time

import redis

from dd_crawler.frontier.private_server import server_program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=60, what="the condition"):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def make_certificate(folder, address):
    """A self-signed certificate for an IP address, and its key."""
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    command = ["openssl", *request.split(), "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


class RedisServer:
    """`arguments` go to redis-server after ours, and `client` to redis-py."""

    def __init__(self, folder, *arguments, config=(), **client):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None, protocol=2, **client)
        ours = f"--bind 127.0.0.1 --port {self.port} --logfile redis.log --save".split()
        self._command = [server_program(), *config, *ours, "", *map(str, arguments)]
        self._folder = folder
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self._folder)
        wait_until(self._answers, what="redis-server")

    def _answers(self):
        assert self.process.poll() is None, (self._folder / "redis.log").read_text()
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
