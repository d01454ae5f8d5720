"""A login's requests, sent through Scrapy like any other."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.capabilities import renderer_for
from dd_crawler.browser.options import RenderOptions
from dd_crawler.extract.page import Page
from dd_crawler.login.visits import Step, Visit
from dd_crawler.urls import origin_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.requests import page_of, side_request
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import location_of


class _Discreet(Request):
    def __repr__(self) -> str:
        return f"<{self.method} {self.url.partition('?')[0]}>"  # a GET form's query is a secret


def visit_from(request: Request, response: Response) -> Visit:
    is_text = isinstance(response, TextResponse)
    page = page_of(request, response) if is_text else Page(response.url, "")
    return Visit(response.status, page, location_of(request, response))


class SideVisitor:
    """Its requests go beside one lease's, and all through the same proxy."""

    def __init__(self, services: Services, beside: Request) -> None:
        self.proxy: str | None = None
        self._services = services
        self._beside = beside

    @cached_property
    def can_render(self) -> bool:
        return renderer_for("browser", self._services.options(RenderOptions)) is not None

    async def send(self, step: Step) -> Visit:
        # The user asked for this login, and robots.txt often bars its page from search engines.
        meta: dict[str, Any] = {"dont_obey_robotstxt": True}
        meta |= {"render": "browser" if step.rendered else "http"}
        meta |= {"dont_merge_cookies": True} if step.anonymous else {}
        meta |= {"actions": step.actions} if step.actions else {}
        meta |= {"proxy": self.proxy} if self.proxy else {}
        headers = {"Referer": step.referer} if step.referer else {}
        if step.body is not None:
            headers["Origin"] = origin_of(step.referer or step.url)
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        request = side_request(step.url, self._beside, **meta).replace(
            cls=_Discreet,
            method="GET" if step.body is None else "POST",
            body=step.body,
            headers=headers,
        )
        state_of(request).is_login = True
        response = await self._services.crawler.engine.download_async(request)
        self.proxy = self._services.http.routes.proxy_for(step.url, request.meta.get("proxy"))
        nofollow = isinstance(response, TextResponse) and is_nofollow(
            self._services, request, response
        )
        return replace(visit_from(request, response), nofollow=nofollow)
