import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.web import Web

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports make is never garbage, so no search for garbage need go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def node_compile_cache(tmp_path_factory):
    """Playwright's driver, which starts with each browser, is then compiled only once."""
    os.environ["NODE_COMPILE_CACHE"] = str(tmp_path_factory.mktemp("node"))


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_server(shared_redis):
    """An empty Redis. A test that harms its server starts a RedisServer of its own."""
    shared_redis.client.flushall()
    return shared_redis


@pytest.fixture
def web():
    with Web() as served:
        yield served


@pytest.fixture
def cli(tmp_path, redis_server):
    """The command, on an empty Redis and with no waiting between requests or retries."""
    runner = Cli(tmp_path, REDIS_URL=redis_server.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.05)
    yield runner
    runner.close()
