"""Times `scrape`, POST /scrape and the URL store, each at a usual size and at ten times it."""

import argparse
import asyncio
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from benchmarks import nginx
from benchmarks.processes import Process, Usage, free_port, redis_server
from dd_crawler.url_store.client import Client
from dd_crawler.url_store.coverage import Node, depths
from dd_crawler.url_store.options import UrlStoreOptions

_COMMAND = [sys.executable, "-m", "dd_crawler"]
_SETTINGS = ["-s", "DOWNLOAD_DELAY=0", "-s", "ALLOWED_NETWORKS=127.0.0.0/8"]
_KILOBYTES = (50, 500, 5000)
_CALLERS = 8


def write_pages(root: Path) -> None:
    """Paragraphs of 250 bytes, each with a link of its own."""
    root.mkdir()
    for size in _KILOBYTES:
        parts = (f'<p>{"some words " * 20}<a href="/to/{n}">link</a></p>' for n in range(size * 4))
        (root / f"{size}.html").write_text(f"<title>Page</title>{''.join(parts)}")


def show(what: str, usage: Usage, more: str = "") -> None:
    print(f"| {what} | {usage.cpu:.2f} | {usage.megabytes:.0f} | {more} |", flush=True)


def time_command(folder: Path, origin: str) -> None:
    for size in _KILOBYTES:
        command = [*_COMMAND, "scrape", f"{origin}/{size}.html", *_SETTINGS]
        with Process(command, folder / "scrape.log") as process:
            usage = process.wait(60)
            if not usage or usage.status:
                raise SystemExit(f"scrape failed:\n{process.last_words()}")
        show(f"`scrape`, {size} kB", usage, f"{usage.wall:.2f} s")


async def post_all(port: int, urls: list[str], cache: str) -> str:
    waits = []

    async def caller(session: aiohttp.ClientSession, share: list[str]) -> None:
        for url in share:
            began = time.monotonic()
            async with session.post(f"http://127.0.0.1:{port}/scrape", json={"url": url}) as reply:
                body = await reply.read()
            waits.append(time.monotonic() - began)
            if reply.status != 200 or (waits[_CALLERS:] and f'"{cache}"}}'.encode() not in body):
                raise SystemExit(f"Not a {cache}: {body[-200:]!r}")

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(caller(session, urls[n::_CALLERS]) for n in range(_CALLERS)))
    return f"median {sorted(waits)[len(waits) // 2] * 1000:.0f} ms" if waits else ""


def time_api(folder: Path, origin: str, redis: str, calls: int) -> None:
    """Each row is a whole life of the server, so the first shows what starting costs."""
    rows = [(1, 50, "miss"), (calls, 50, "miss"), (calls * 10, 50, "miss"), (calls, 500, "miss")]
    for count, size, cache in [*rows, (calls * 10, 50, "hit")]:
        port = free_port()
        command = [*_COMMAND, "serve", "--port", port, "-s", f"REDIS_URL={redis}", *_SETTINGS]
        urls = [f"{origin}/{size}.html?{n * (cache == 'miss')}" for n in range(count)]
        with Process(command, folder / "serve.log") as server:
            server.wait_for_port("127.0.0.1", port)
            waited = asyncio.run(post_all(port, urls, cache))
        show(f"`POST /scrape`, {count:,} of {size} kB, {cache}", server.stop(), waited)


async def save_and_get(port: int, count: int) -> None:
    client = Client(UrlStoreOptions(grpc_addr=f"127.0.0.1:{port}"))
    urls = [f"https://site-{n % 100}.example/{count}/{n}" for n in range(count)]
    await client.save((url, "", 3) for url in urls)
    if set(await asyncio.gather(*(client.depth_of(url, "") for url in urls))) != {3}:
        raise SystemExit("The store lost a URL")
    await client.close()


def time_store(folder: Path, redis: str, urls: int) -> None:
    for count in (urls, urls * 10):
        port = free_port()
        command = [*_COMMAND, "url_store", "--port", port, "-s", f"REDIS_URL={redis}"]
        with Process(command, folder / "store.log") as server:
            server.wait_for_port("127.0.0.1", port)
            asyncio.run(save_and_get(port, count))
        show(f"`url_store`, save and get {count:,} URLs", server.stop())
    draw = random.Random(0)
    depths([Node(bytes(8))])  # its imports
    for count in (urls, urls * 10):
        keys = [draw.randbytes(8) for _ in range(count)]
        nodes = [Node(key, b"".join(draw.sample(keys, 50))) for key in keys[: count * 9 // 10]]
        began = time.process_time()
        depths(nodes)
        print(
            f"| coverage of {count:,} URLs, 50 links each | {time.process_time() - began:.2f} | | |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scrape", description=__doc__)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--urls", type=int, default=20_000)
    options = parser.parse_args()
    with TemporaryDirectory(prefix="dd-benchmark-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # for nginx's workers
        write_pages(folder / "site")
        print("| work | CPU-s | MB | wait |\n|---|---|---|---|")
        with nginx.serve(folder / "site", folder) as web, redis_server(folder) as redis:
            time_command(folder, web.origins[0])
            time_api(folder, web.origins[0], redis.url, options.calls)
            time_store(folder, redis.url, options.urls)


if __name__ == "__main__":
    main()
