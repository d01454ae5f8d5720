"""For a module's fixture that runs one crawl, whose results several tests then read."""

from contextlib import closing, contextmanager

from tests.support.cli import Cli
from tests.support.web import Web


@contextmanager
def shared_crawl(tmp_path_factory, redis):
    """Gives what the `cli` and `web` fixtures give. Files and hits can be read after it ends."""
    redis.client.flushall()
    folder = tmp_path_factory.mktemp("crawl")
    cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.05)
    with Web() as web, closing(cli):
        yield cli, web
