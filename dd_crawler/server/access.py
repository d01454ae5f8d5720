"""Who may talk to the server.

No cookie is used, so a browser never vouches for a request by itself. Without a token, the checks
of Host and Origin keep other web pages out, even one whose name was pointed at loopback.
"""

import hmac
from collections.abc import Container
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from dd_crawler.errors import UserError

_SHORTEST_TOKEN = 8
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def problem(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str) -> None:
    advice = "set DD_CRAWLER_TOKEN to a secret, such as the output of `openssl rand -hex 16`"
    if not (token or is_loopback(host)):
        raise UserError(f"Serving on {host or 'all addresses'} needs a token: {advice}")
    is_plain = token.isascii() and token.isprintable()
    if token and not (is_plain and len(token) >= _SHORTEST_TOKEN):
        raise UserError(f"A token has {_SHORTEST_TOKEN} or more ASCII characters: {advice}")


def guard(token: str, public: Container[str]) -> Middleware:
    """The `public` paths need no token."""

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse | None = _refusal(request, token, public)
        if response is None:
            response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    return middleware


def _refusal(request: web.Request, token: str, public: Container[str]) -> web.Response | None:
    authority = request.headers.get("Host", "")
    host = authority if authority.endswith("]") else authority.rsplit(":", 1)[0]
    if not (token or is_loopback(host)):
        return problem(403, "The Host is not loopback: use localhost, or serve with a token")
    origin, sender = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    is_foreign = origin is not None and origin.partition("://")[2] != authority
    if token and sender == "same-origin":  # a proxy may have changed the Host
        is_foreign = False
    # Browsers send no Origin for an image or a script, but they do send this.
    is_embedded = sender in ("cross-site", "same-site")
    if is_foreign or (is_embedded and request.path != "/"):
        return problem(403, "Another web page may not use this server: open its own address")
    if token and request.path not in public:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
        if not (is_right and scheme.lower() == "bearer"):
            response = problem(401, "The token is missing or wrong: send Authorization: Bearer ...")
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
    return None
