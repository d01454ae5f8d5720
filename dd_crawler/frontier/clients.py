"""redis-py's clients, made from the REDIS_ settings."""

import logging
from typing import Any

from redis import asyncio as aioredis
from redis.asyncio.connection import parse_url

from dd_crawler.options.redis import RedisOptions

# Scrapy enables every level of logging, so redis-py would describe each connection that breaks. If
# one was reset as it opened, asking uvloop for its peer raises a ValueError, which replaces the
# ConnectionError. Outages are logged by Connection anyway.
logging.getLogger("redis").setLevel(logging.CRITICAL)


def params_of(options: RedisOptions) -> dict[str, Any]:
    """As in scrapy-redis, the URL overrides the single settings, and they REDIS_PARAMS."""
    params = dict(options.redis_params)
    for obsolete in ("redis_cls", "retry_on_timeout"):
        params.pop(obsolete, None)
    named = {"host": options.redis_host, "port": options.redis_port}
    params |= {name: value for name, value in named.items() if value}
    if options.redis_db >= 0:
        params["db"] = options.redis_db
    if url := options.redis_url or params.pop("url", ""):
        params |= parse_url(url)
        if params.pop("connection_class", None) is aioredis.SSLConnection:
            params["ssl"] = True
        if "path" in params:
            params["unix_socket_path"] = params.pop("path")
    return params


def client_for(options: RedisOptions, params: dict[str, Any]) -> Any:
    if not options.redis_sentinels:
        return aioredis.Redis(**params)
    addresses = [address.rpartition(":") for address in options.redis_sentinels]
    sentinel = aioredis.Sentinel(
        [(host, int(port)) for host, _, port in addresses],
        sentinel_kwargs={
            "socket_timeout": 1,
            "retry": params["retry"],
            **options.redis_sentinel_params,
        },
        **{name: value for name, value in params.items() if name not in ("host", "port")},
    )
    return sentinel.master_for(
        options.redis_sentinel_service, max_connections=params["max_connections"]
    )


def describe(options: RedisOptions, params: dict[str, Any]) -> str:
    if options.redis_sentinels:
        return f"{options.redis_sentinel_service} of {', '.join(options.redis_sentinels)}"
    address = f"{params.get('host', 'localhost')}:{params.get('port', 6379)}"
    return str(params.get("unix_socket_path", address))
