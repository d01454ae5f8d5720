import argparse
import asyncio
import signal
import sys

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.options.redis import RedisOptions


class Command(CommandMixin, ScrapyCommand):
    """Serve the unique-URL store over gRPC, so that crawls skip what others have covered.

    Give each crawl its address as GRPC_ADDR.
    """

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        add("--port", type=int, default=50051, help="0 picks a free one (default: %(default)s)")
        add("--cert", metavar="FILE", help="serve TLS with this certificate")
        add("--key", metavar="FILE", help="its key, unless that is in the same file")
        add("--client-ca", metavar="FILE", help="admit only clients that this authority signed")
        add("--proto", action="store_true", help="print the .proto file, and exit")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler import extras
        from dd_crawler.url_store.protocol import PROTO

        if args:
            raise UserError("url_store takes no arguments: give --host and --port")
        if opts.proto:
            sys.stdout.write(PROTO.read_text())
            return
        if not 0 <= opts.port < 65536:
            raise UserError(f"There is no port {opts.port}: give one from 0 to 65535")
        extras.require("grpc")
        asyncio.run(self._serve(opts))

    async def _serve(self, opts: argparse.Namespace) -> None:
        from dd_crawler.control.connecting import connected
        from dd_crawler.server.access import is_loopback
        from dd_crawler.url_store.server import credentials_from, serve

        credentials = credentials_from(opts.cert, opts.key, opts.client_ca)
        if not (opts.client_ca or is_loopback(opts.host)):
            print(
                "Whoever reaches this port can make crawls skip pages: see --client-ca",
                file=sys.stderr,
            )
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with connected(self.options(RedisOptions)) as connection:
            await serve(connection, opts.host, opts.port, credentials, stop)
