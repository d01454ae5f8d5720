"""A proxy in front of Redis that passes requests on, and loses some of the replies."""

import contextlib
import socket
import struct
import threading


class LossyProxy:
    """`loses` is asked with each request. If it says so, the client's connection is reset."""

    def __init__(self, server, loses=lambda request: False):
        self.loses, self.lost, self.client = loses, 0, server.client
        self._port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        server, sent = socket.create_connection(("127.0.0.1", self._port)), []

        def forward():
            with contextlib.suppress(OSError):
                while data := client.recv(65536):
                    sent.append(data)
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

        forwarding = threading.Thread(target=forward, daemon=True)
        forwarding.start()
        with client, server, contextlib.suppress(OSError):
            while reply := server.recv(65536):
                request = b"".join(sent)
                sent.clear()
                if request and not reply.startswith(b"-NOSCRIPT") and self.loses(request):
                    self.lost += 1
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    client.shutdown(socket.SHUT_RD)
                    forwarding.join()
                    return
                client.sendall(reply)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
