"""What works on this machine. It connects only to servers that the settings name."""

import asyncio
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from dd_crawler import extras
from dd_crawler.browser import capabilities
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.errors import UserError
from dd_crawler.frontier.connection import Connection, is_named
from dd_crawler.frontier.private_server import server_program
from dd_crawler.options.declare import Source
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.redis import PRIVATE_REDIS, RedisOptions
from dd_crawler.url_store.options import UrlStoreOptions

_TIMEOUT = 10
_AT_ONCE = 100  # of a large pool of proxies
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_INSTALL_REDIS = (
    "brew install redis" if sys.platform == "darwin" else "sudo apt-get install redis-server"
)


@dataclass(frozen=True)
class Finding:
    group: str
    name: str
    works: bool
    detail: str
    fix: str | None = None  # a command, or a setting to add to one


async def examine(settings: Source) -> list[Finding]:
    """Redis comes first: it is all that a plain crawl needs beyond this package."""
    render, limit = RenderOptions.read(settings), asyncio.Semaphore(_AT_ONCE)
    network = NetworkOptions.read(settings)
    findings = await asyncio.gather(
        _redis(RedisOptions.read(settings)),
        *(_backend(name, render) for name in capabilities.BACKENDS),
        *(_server(*named, limit) for named in _named_servers(settings)),
    )
    return [*findings, *_other_proxies(network), *map(_extra, extras.EXTRAS)]


async def _redis(options: RedisOptions) -> Finding:
    if is_named(options):
        try:
            connection = await Connection.open(options)
        except UserError as error:
            return Finding("Redis", "named", False, str(error))
        await connection.close()
        return Finding("Redis", "named", True, f"it answers at {connection.where}")
    program = server_program()
    if not program:
        return Finding("Redis", "private", False, "no redis-server on PATH", _INSTALL_REDIS)
    version = await _version_of(program)
    if not version or int(version.partition(".")[0]) < 7:
        problem = f"is {version}, and 7.0 or later is needed" if version else "does not run"
        return Finding(
            "Redis", "private", False, f"{program} {problem}", "-s REDIS_URL=redis://HOST"
        )
    if not os.access(PRIVATE_REDIS if Path(PRIVATE_REDIS).exists() else ".", os.W_OK):
        return Finding("Redis", "private", False, "this folder is read-only", "cd ~")
    return Finding("Redis", "private", True, f"{program} {version}, started when it is needed")


async def _backend(name: str, options: RenderOptions) -> Finding:
    found = capabilities.availability(name, options)
    works, detail, fix = found.available, found.detail, found.enable
    if fix and fix.startswith(("pip ", "playwright ")):  # which may not be on PATH
        fix = f"{shlex.quote(sys.executable)} -m {fix}"
    if works and name == "selenium" and options.selenium_url:
        works, detail = await _reach(options.selenium_url)
    elif works and name in ("playwright", "selenium"):
        version = await _version_of(detail)
        works, detail = bool(version), f"{detail} {version or 'does not run'}"
    return Finding("Back ends", name, works, detail, fix)


def _named_servers(settings: Source) -> list[tuple[str, str, str]]:
    network, store = NetworkOptions.read(settings), UrlStoreOptions.read(settings).grpc_addr
    servers = [
        ("Proxies", "HTTP_PROXY", network.http_proxy),
        ("Proxies", "HTTPS_PROXY", network.https_proxy),
        *(("Proxies", "PROXY_POOL", url) for url in BlockOptions.read(settings).proxy_pool),
        ("URL store", "GRPC_ADDR", store and f"//{store}"),
    ]
    return [server for server in servers if server[2]]


async def _server(group: str, name: str, url: str, limit: asyncio.Semaphore) -> Finding:
    async with limit:
        return Finding(group, name, *await _reach(url))


def _other_proxies(network: NetworkOptions) -> list[Finding]:
    in_use = getproxies_environment() if network.httpproxy_enabled else {}
    findings = [
        Finding("Proxies", f"${scheme}_proxy", True, "in the environment, and so in use; not tried")
        for scheme in ("http", "https")
        if scheme in in_use
    ]
    if not (network.http_proxy or network.https_proxy):
        fix = "-s HTTP_PROXY=socks5://127.0.0.1:9050"
        findings.append(Finding("Proxies", "Tor", False, "none named, so no onion sites", fix))
    return findings


def _extra(name: str) -> Finding:
    if missing := extras.missing(name):
        return Finding("Extras", name, False, "not installed", extras.install_command(missing))
    return Finding("Extras", name, True, "installed")


async def _reach(url: str) -> tuple[bool, str]:
    """Whether a connection is accepted. Nothing is sent, and no password is shown."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        host = port = None
    if not (host and port):
        return False, "its address is not a URL with a host and a port"
    try:
        async with asyncio.timeout(_TIMEOUT / 2):
            _, writer = await asyncio.open_connection(host, port)
    except (OSError, UnicodeError):
        return False, f"nothing answers at {host}:{port}: start it, or mend the setting"
    writer.close()
    return True, f"{host}:{port} accepts connections"


async def _version_of(program: str) -> str | None:
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            program, "--version", stdin=nowhere, stdout=pipe, stderr=nowhere
        )
    except OSError:
        return None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _TIMEOUT)
    except TimeoutError:
        process.kill()
        return None
    version = re.search(rb"\d+(\.\d+)+", output)
    return version[0].decode() if version and not process.returncode else None
