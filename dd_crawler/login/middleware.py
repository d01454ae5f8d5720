"""Detects login walls. The code for sessions is loaded only once the crawl has an account."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

import orjson
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.errors import UserError
from dd_crawler.login.keys import ACCOUNTS_VERSION, FORMS_TABLE, requeue_list_of
from dd_crawler.login.options import LoginOptions
from dd_crawler.records import Lease, Outcome
from dd_crawler.worker.feature import Component
from dd_crawler.worker.following import redirect
from dd_crawler.worker.outcomes import end_lease
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import location_of, may_ask_for_password, wall_of

if TYPE_CHECKING:
    from dd_crawler.login.accounts import Account
    from dd_crawler.login.classifier import FormClassifier
    from dd_crawler.login.manager import SessionManager

logger = logging.getLogger("dd_crawler")
_SEEDS_WARNED_OF = 10


class LoginMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._manager: SessionManager | None = None
        self._listed_pages = 0
        self._walled_seeds = 0
        options = self._settings.options(LoginOptions)
        self._accounts = _accounts_in(options.login_credentials)
        if options.autologin_enabled:
            _ = self._classifier  # fails at once if Formasaurus is not installed

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        if self._accounts:
            self._load_manager()

    def on_leases_ended(self, leases: list[Lease]) -> None:
        if self._manager:
            self._manager.note_listed_pages(leases)

    def _load_manager(self) -> None:
        from dd_crawler.login.manager import SessionManager

        self._manager = SessionManager(self._services, self._accounts)

    @cached_property
    def _classifier(self) -> "FormClassifier":
        from dd_crawler.login.classifier import FormClassifier

        return FormClassifier()

    async def has_logins(self) -> bool:
        return bool(self._accounts or await self._services.kv.get(ACCOUNTS_VERSION))

    async def on_heartbeat(self) -> bool:
        if self._services.options(LoginOptions).autologin_enabled:  # another worker may set it
            _ = self._classifier
        if not self._manager and await self._services.kv.get(ACCOUNTS_VERSION):
            self._load_manager()
        return await self._manager.on_heartbeat() if self._manager else False

    async def process_request(self, request: Request) -> None:
        lease = state_of(request).lease
        if lease and lease.candidate.extras and "logs_in" in lease.candidate.extras:
            if not self._manager:
                self._load_manager()
            assert self._manager
            await self._manager.run_login_lease(lease, request)
        elif self._manager:
            await self._manager.before_request(request)

    def process_exception(self, request: Request, exception: Exception) -> None:
        if self._manager:
            self._manager.on_download_ended(request)

    async def process_response(self, request: Request, response: Response) -> Response:
        if self._manager:
            self._manager.on_download_ended(request)
        state = state_of(request)
        if not (lease := state.page_lease):
            return response
        options = self._services.options(LoginOptions)
        if self._manager:
            response = await self._manager.after_response(request, response)
        wall = wall_of(request, response)
        if not state.session_id and (wall or self._may_refetch_after_login(lease, options)):
            lease.result.requeue_lists.append(requeue_list_of(lease.site))
        if options.autologin_enabled:
            await self._look_for_form(lease, request, response, wall)
        is_kept = options.auth_wall_policy == "keep" and response.status == 200
        if wall and not is_kept:
            self._end_at_wall(lease, request, response, wall)
        return response

    def _may_refetch_after_login(self, lease: Lease, options: LoginOptions) -> bool:
        if lease.candidate.extras and "validators" in lease.candidate.extras:
            return False  # it was listed at its first visit
        if options.autologin_enabled or "login_success" in lease.result.facts:
            return True
        self._listed_pages += lease.on_seed_host
        return lease.on_seed_host and self._listed_pages <= options.login_refetch_pages

    async def _look_for_form(
        self, lease: Lease, request: Request, response: Response, wall: str | None
    ) -> None:
        kv = self._services.kv
        found = may_ask_for_password(response) and await self._classifier.has_login_form(
            lease.site, page_of(request, response)
        )
        lease.result.facts["has_login_form"] = found
        target = wall and location_of(request, response)
        if (found or target) and not await kv.get_field(FORMS_TABLE, lease.site):
            if target:  # the form is where the wall points
                redirect(self._services, lease, target)
            else:
                await kv.put_field(FORMS_TABLE, lease.site, orjson.dumps({"url": response.url}))

    def _end_at_wall(self, lease: Lease, request: Request, response: Response, wall: str) -> None:
        result, url = lease.result, lease.candidate.url
        result.status, result.latency = response.status, request.meta.get("download_latency")
        if self._services.options(LoginOptions).auth_wall_policy == "abort":
            self._services.fail(
                UserError(
                    f"{url} is behind a login, and AUTH_WALL_POLICY is abort: give credentials "
                    "with the login command, or choose skip"
                )
            )
        elif not lease.candidate.parent and self._services.worker:
            self._walled_seeds += 1
            if self._walled_seeds <= _SEEDS_WARNED_OF:
                logger.warning("Seed %s is behind a login: see `dd-crawler login --help`", url)
        raise end_lease(lease, Outcome.AUTH_WALL, wall)


def _accounts_in(path: str) -> list["Account"]:
    if not path:
        return []
    from dd_crawler.login.accounts import read_accounts

    return read_accounts(path)
