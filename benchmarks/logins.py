"""What a session costs: one site crawled open to all, and behind its login.

python -m benchmarks.logins [PAGES]
"""

import resource
import sys
import tempfile
from pathlib import Path

from tests.support.cli import Cli
from tests.support.members import KEY, Members, write_credentials
from tests.support.servers import RedisServer
from tests.support.web import Web


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(pages, *, logs_in):
    with tempfile.TemporaryDirectory() as name, Web() as web, RedisServer(Path(name)) as redis:
        cli = Cli(Path(name), REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        members = Members(web, pages) if logs_in else Members(web, pages, logout="")
        if not logs_in:
            members.sessions[None] = 0  # a visitor without a cookie is let in
        arguments = write_credentials(cli, members("/")) if logs_in else ()
        before = cpu_of_children()
        # With this variable the worker is a child of this process, so that its time counts.
        cli.crawl([members("/m/0")], *arguments, env=KEY | {"PYTHONHASHSEED": "0"})
        assert set(cli.urls()) == members.private_urls
        return cpu_of_children() - before, len(members.site.hits)


def main(pages=3000):
    for label, logs_in in (("open", False), ("logged in", True)):
        seconds, requests = min(measure(pages, logs_in=logs_in) for _ in range(3))
        print(f"{label:10} {pages} pages  {requests} requests  {seconds:.2f} CPU-s in the worker")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
