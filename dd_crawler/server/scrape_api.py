"""The HTTP API's scrape operation: its aiohttp handler and its OpenAPI description."""

from typing import Any

import orjson
from aiohttp import web

from dd_crawler.browser.options import MODES
from dd_crawler.errors import UserError
from dd_crawler.scraping.service import NoPageError, ScrapeService
from dd_crawler.server.access import problem

_STATUSES = {"address_refused": 403, "robots_denied": 403, "timeout": 504}


class ScrapeApi(ScrapeService):
    async def handle(self, request: web.Request) -> web.Response:
        try:
            answer = await self.answer(orjson.loads(await request.read()))
        except orjson.JSONDecodeError as error:
            return problem(400, f"The body is not JSON ({error})")
        except NoPageError as error:
            body = {"error": str(error), "reason": error.reason}
            if error.retry_after:
                headers = {"Retry-After": str(error.retry_after)}
                return web.json_response(body, status=429, headers=headers)
            return web.json_response(body, status=_STATUSES.get(error.reason, 502))
        except UserError as error:
            return problem(400, str(error))
        return web.Response(body=answer, content_type="application/json")


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _json(description: str, fields: dict[str, Any], *optional: str) -> dict[str, Any]:
    required = [name for name in fields if name not in optional]
    schema = {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }
    return {"description": description, "content": {"application/json": {"schema": schema}}}


_REQUEST = {
    "url": _field("string", "Its address must be public, or in ALLOWED_NETWORKS."),
    "render": _field("string", "The server's RENDER by default.", enum=list(MODES)),
    "actions": _field(
        "array",
        'Steps to take in a browser, such as {"click": "#more"}. The result is not cached.',
        items={"type": ["object", "string"]},
    ),
    "max_age": _field(
        "number", "The oldest cached answer to accept, in seconds. 0 asks the site.", minimum=0
    ),
}
_PAGE = {
    "url": _field("string", "After redirects."),
    "status": _field("integer", "The site's status code."),
    "title": _field("string", "The page's title."),
    "text": _field("string", "Its main content, with line breaks."),
    "markdown": _field("string", "The same as Markdown."),
    "content_type": _field("string", "Such as `text/html` or `application/pdf`."),
    "links": _field("array", "Distinct absolute URLs.", items={"type": "string"}),
    "strategy_used": _field("string", "How the page was fetched, such as `http` or `browser`."),
    "fetched_at": _field("string", "When this content was fetched.", format="date-time"),
    "cache": _field(
        "string",
        "`revalidated`: the site said that it is unchanged. `stale`: the site is cooling down.",
        enum=["miss", "hit", "revalidated", "stale"],
    ),
    "eval_results": {"description": "What the actions' scripts returned."},
}
_PROBLEM = {
    "error": _field("string", "The cause, in one line."),
    "reason": _field("string", "As in the response log, such as `http_404`."),
}
_FAILURES = {
    "400": "The request is wrong, or names a back end that is not installed.",
    "403": "The address is not public, or robots.txt forbids the page.",
    "429": "The site is cooling down, or too many scrapes are under way. See Retry-After.",
    "502": "The site gave no page.",
    "504": "The site took too long.",
}
OPERATION = {
    "operationId": "scrape",
    "summary": "Fetch one page as a crawl would",
    "requestBody": {"required": True}
    | _json("What to fetch.", _REQUEST, "render", "actions", "max_age"),
    "responses": {"200": _json("The page.", _PAGE, "eval_results")}
    | {status: _json(meaning, _PROBLEM, "reason") for status, meaning in _FAILURES.items()},
}
