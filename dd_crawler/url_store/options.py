from dataclasses import dataclass
from typing import Any

from dd_crawler.options.declare import Components, OptionGroup, option


def _address(given: Any) -> str:
    address = str(given).strip()
    host, _, port = address.rpartition(":")
    if address and not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError("host:port, such as 127.0.0.1:50051")
    return address


@dataclass(frozen=True)
class UrlStoreOptions(OptionGroup):
    """The unique-URL store"""

    order = 85

    grpc_addr: str = option(
        "", "A store's `host:port`. The crawl skips what other crawls have covered.", parse=_address
    )
    grpc_timeout: float = option(
        60, "Seconds for which a worker waits for the store before it stops.", least=0.1
    )
    grpc_tls: bool = option(False, "Connect with TLS. Each of the files below implies it.")
    grpc_ca_file: str = option("", "The authority that signed the store's certificate, as PEM.")
    grpc_cert_file: str = option("", "This worker's certificate, for a store that asks for one.")
    grpc_key_file: str = option("", "Its key, unless that is in the same file.")

    def components(self) -> Components:
        # Below the outcome middleware, so that it sees only pages that reach the spider.
        middleware = {"dd_crawler.url_store.middleware.UrlStoreMiddleware": 45}
        return {"DOWNLOADER_MIDDLEWARES": middleware} if self.grpc_addr else {}
