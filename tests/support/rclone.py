"""rclone's S3 and FTP servers, which check credentials and keep their files in a folder."""

import socket
import subprocess

from tests.support.programs import program
from tests.support.servers import free_port, wait_until

KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
PASSWORD = "hunter2"
ENV = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1"}


class Rclone:
    def __init__(self, protocol, folder):
        self.files = folder / "bucket"
        self.files.mkdir(parents=True)
        self._address = address = f"127.0.0.1:{free_port()}"
        self._log = folder.with_suffix(".log")
        self._command = [program("rclone"), "serve", protocol, folder, "--addr", address]
        if protocol == "s3":
            self._command += ["--auth-key", ",".join(KEYS.values())]
            self.url = "s3://bucket"
            self.settings = KEYS | {"AWS_ENDPOINT_URL": f"http://{address}"}
            self.settings["AWS_REGION_NAME"] = "us-east-1"
        else:
            self._command += ["--user", "ann", "--pass", PASSWORD]
            self.url = f"ftp://ann:{PASSWORD}@{address}/bucket"
            self.settings = {}

    def _listens(self):
        assert self._server.poll() is None, self._log.read_text()
        host, port = self._address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    def start(self):
        with self._log.open("wb") as output:
            self._server = subprocess.Popen([*self._command, "--config", ""], stderr=output)
        wait_until(self._listens)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
