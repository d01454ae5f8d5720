"""A login's requests, sent through Scrapy like any other."""

from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.page import Page
from dd_crawler.login.accounts import Account
from dd_crawler.login.logouts import is_logout_url
from dd_crawler.login.replies import LoginReply, LoginRequest
from dd_crawler.records import FetchError
from dd_crawler.urls import origin_of, site_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of, side_request
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import location_of

_MOST_REDIRECTS = 9


class _RequestWithHiddenQuery(Request):
    def __repr__(self) -> str:
        return f"<{self.method} {self.url.partition('?')[0]}>"  # a GET form's query is a secret


def login_reply(request: Request, response: Response) -> LoginReply:
    is_text = isinstance(response, TextResponse)
    page = page_of(request, response) if is_text else Page(response.url, "")
    return LoginReply(response.status, page, location_of(request, response))


class ScrapyLoginClient:
    """Makes side requests for one lease, all through the same proxy."""

    def __init__(self, services: Services, account: Account, beside: Request) -> None:
        self.proxy: str | None = None
        self._services = services
        self._account = account
        self._beside = beside

    @property
    def can_render(self) -> bool:
        return any(feature.can_render() for feature in self._services.features)

    async def fetch(self, wanted: LoginRequest) -> LoginReply:
        def next_hop(request: Request, response: Response) -> Request | None:
            nonlocal wanted
            target = location_of(response.request or request, response)
            if not target or site_of(target) != self._account.site or is_logout_url(target):
                return None
            body = wanted.body if response.status in (307, 308) else None
            if body and not self._account.may_go_to(target, wanted.url):
                return None
            wanted = replace(wanted, url=target, body=body, actions=None)
            return self._scrapy_request(wanted)

        # A retry could send the credentials once more than they are counted.
        response = await self._services.fetcher.get(
            self._scrapy_request(wanted),
            retries=False,
            max_redirects=_MOST_REDIRECTS,
            next_hop=next_hop,
            send=self._send,
        )
        assert response.request
        nofollow = isinstance(response, TextResponse) and is_nofollow(
            self._services, response.request, response
        )
        return replace(login_reply(response.request, response), nofollow=nofollow)

    async def _send(self, request: Request) -> Response:
        response = await self._services.fetcher.send(request)
        self.proxy = self._services.http.routes.proxy_for(request.url, request.meta.get("proxy"))
        if response.status >= 500 or response.status in (408, 429):
            raise FetchError(f"http_{response.status}", retry=True, status=response.status)
        return response

    def _scrapy_request(self, wanted: LoginRequest) -> Request:
        # The user asked for this login, and robots.txt often bars its page from search engines.
        meta: dict[str, Any] = {"dont_obey_robotstxt": True}
        meta |= {"render": "browser" if wanted.rendered else "http"}
        meta |= {"dont_merge_cookies": True} if wanted.anonymous else {}
        meta |= {"actions": wanted.actions} if wanted.actions else {}
        meta |= {"proxy": self.proxy} if self.proxy else {}
        headers = {"Referer": wanted.referer} if wanted.referer else {}
        if wanted.body is not None:
            headers["Origin"] = origin_of(wanted.referer or wanted.url)
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        request = side_request(wanted.url, self._beside, **meta).replace(
            cls=_RequestWithHiddenQuery,
            method="GET" if wanted.body is None else "POST",
            body=wanted.body,
            headers=headers,
        )
        state_of(request).is_login = True
        return request
