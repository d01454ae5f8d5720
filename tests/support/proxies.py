"""Proxies on loopback: a SOCKS5 server that stands in for Tor, and real Privoxy before it."""

import contextlib
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading

from tests.support.servers import free_port, wait_until


class Socks5(socketserver.ThreadingTCPServer):
    """It reaches only the names in `hosts`, each an (address, port), and lists those asked for."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, hosts, credentials=None, *, port=0, failure=4):
        """`failure` is its reply for any other name."""
        self.failure = failure
        super().__init__(("127.0.0.1", port), _Tunnel)
        self.hosts, self.credentials = hosts, credentials
        self.asked = []
        self.port = self.server_address[1]
        user = f"{':'.join(credentials)}@" if credentials else ""
        self.url = f"socks5://{user}127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.BaseRequestHandler):
    def _read(self, size):
        return self.request.recv(size, socket.MSG_WAITALL)

    def _counted(self):
        return self._read(self._read(1)[0])

    def handle(self):
        with contextlib.suppress(OSError, IndexError):
            if self._greet():
                self._connect()

    def _greet(self):
        self._read(1)
        self._counted()
        if not self.server.credentials:
            self.request.sendall(b"\5\0")
            return True
        self.request.sendall(b"\5\2")
        self._read(1)
        is_known = (self._counted().decode(), self._counted().decode()) == self.server.credentials
        self.request.sendall(b"\1\0" if is_known else b"\1\1")
        return is_known

    def _connect(self):
        kind = self._read(4)[3]
        host = self._counted().decode() if kind == 3 else socket.inet_ntoa(self._read(4))
        self._read(2)
        self.server.asked.append(host)
        if host not in self.server.hosts:
            self.request.sendall(bytes([5, self.server.failure, 0, 1]) + bytes(6))
            return
        with socket.create_connection(self.server.hosts[host]) as site:
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            other = {site: self.request, self.request: site}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)


def privoxy_program():
    return shutil.which("privoxy", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Privoxy:
    """It sends everything to a SOCKS5 server, as it does to Tor."""

    def __init__(self, folder, socks):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        config = folder / "privoxy.conf"
        config.write_text(
            f"confdir /etc/privoxy\nlisten-address 127.0.0.1:{self.port}\n"
            f"forward-socks5 / 127.0.0.1:{socks.port} .\n"
        )
        command = [privoxy_program(), "--no-daemon", config]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._listens, what="Privoxy")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
