"""A running `dd-crawler url_store`."""

import grpc

from dd_crawler.url_store.protocol import SERVICE, methods
from tests.support.servers import wait_until


class Store:
    def __init__(self, cli, *arguments, port=0):
        self.process = process = cli.start("url_store", "--port", port, *arguments)
        wait_until(lambda: "\n" in process.stdout or process.popen.poll() is not None)
        assert "GRPC_ADDR=" in process.stdout, process.stderr
        self.address = process.stdout.strip().rpartition("=")[2]
        self.port = int(self.address.rpartition(":")[2])
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])

    def depths(self, site):
        """The saved depth of each of a site's pages that has one, by path."""
        request, reply = methods()["GetBatch"]
        get = self.channel.unary_unary(
            f"/{SERVICE}/GetBatch", request.SerializeToString, reply.FromString
        )
        replies = get(request(requests=[{"url": site(path)} for path in site.pages])).replies
        return {path: r.depth for path, r in zip(site.pages, replies, strict=True) if r.exists}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()
        self.process.popen.terminate()
        self.process.wait()
