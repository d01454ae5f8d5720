"""Having an autologin service do the login."""

import asyncio
from typing import Any

import aiohttp

from dd_crawler.login.accounts import Account
from dd_crawler.login.attempt import LoginError
from dd_crawler.urls import host_of

_TIMEOUT = 300
_REASONS = {"badauth": "wrong_credentials", "nologinform": "no_login_form"}


class ServiceDownError(Exception):
    """The credentials never reached the service."""


async def ask_service(
    service: str, account: Account, proxy: str | None
) -> tuple[list[dict[str, Any]], str | None]:
    """The session's cookies, and the URL that the login led to."""
    question: dict[str, Any] = {"url": account.url}
    question |= {"username": account.login, "password": account.password}
    if proxy:
        question["settings"] = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    try:
        async with asyncio.timeout(_TIMEOUT), aiohttp.ClientSession() as client:
            while True:
                async with client.post(
                    f"{service}/login-cookies", json=question, allow_redirects=False
                ) as response:
                    answer = await response.json(content_type=None)
                if answer["status"] != "pending":
                    break
                await asyncio.sleep(1)
        if answer["status"] != "solved":
            raise LoginError(_REASONS.get(answer.get("error"), "service_failed"))
        host = host_of(account.url)
        return [_cookie(given, host) for given in answer["cookies"]], answer.get("start_url")
    except aiohttp.ClientConnectorError:
        raise ServiceDownError from None
    except (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError, AttributeError):
        raise LoginError("service_failed") from None


def _cookie(given: dict[str, Any], host: str) -> dict[str, Any]:
    """From the fields of a cookiejar.Cookie, which calls the host `x` "x.local"."""
    domain = given.get("domain") or host
    return {
        "name": given["name"],
        "value": given["value"] or "",
        "domain": host if domain == f"{host}.local" else domain,
        "path": given.get("path") or "/",
        "secure": bool(given.get("secure")),
    }
