"""One request's state while strategies are tried for it, and the verdict on each response."""

from dataclasses import dataclass, field
from typing import Any

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.detection import REFUSALS, detect_obstacle
from dd_crawler.browser.devtools.recipes import RecipeStep
from dd_crawler.browser.history import SiteHistory
from dd_crawler.browser.options import RenderOptions
from dd_crawler.browser.strategies import Strategy, Verdict
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_login_wall
from dd_crawler.records import FetchError, Lease
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of

_VERDICTS = {"shell": Verdict.SHELL, "challenge": Verdict.CHALLENGE, "block": Verdict.BLOCKED}


@dataclass(slots=True)
class Escalation:
    request: Request
    mode: str  # its value of RENDER
    steps: tuple[RecipeStep, ...]
    site: str
    lease: Lease | None
    history: SiteHistory
    tried: list[tuple[Strategy, Verdict]] = field(default_factory=list)
    proxy_changes: int = 0
    response: Response | None = None  # from the latest strategy that got one
    facts: dict[str, Any] = field(default_factory=dict)  # of that response, if it was rendered
    shell: Page | None = None  # as it came over HTTP
    shell_response: Response | None = None
    error: FetchError | None = None  # of the latest render that failed
    unrendered: str | None = None  # why that response, if it is stored, may lack its content
    is_plain_refusal: bool = False  # a 403 with no sign that it is meant for robots

    @property
    def is_pinned(self) -> bool:
        """Whether the user asked for a browser."""
        return bool(self.steps) or self.mode not in ("auto", "http")

    @property
    def was_challenged(self) -> bool:
        return any(verdict is Verdict.CHALLENGE for _, verdict in self.tried)

    def report(self) -> None:
        if self.lease and self.facts:
            self.lease.result.strategy_used = "browser"
            self.lease.result.facts |= self.facts

    def use_summary(self, summary: Response) -> Response:
        """What a sitemap or feed says of the page stands in for it."""
        assert self.lease
        self.lease.result.strategy_used = summary.flags[0]
        return summary

    def record(self, strategy: Strategy, response: Response, verdict: Verdict) -> None:
        self.response, self.facts, self.unrendered = response, {}, None
        if verdict is Verdict.SHELL:
            page = page_of(self.request, response)
            if strategy is Strategy.HTTP:
                self.shell, self.shell_response = page, response
            elif page.links.keys() - (self.shell.links if self.shell else ()):
                verdict = Verdict.PAGE  # small, but its scripts have done their work
        self.tried.append((strategy, verdict))

    def judge(self, response: Response, options: RenderOptions, *, can_render: bool) -> Verdict:
        status = response.status
        is_refusal = status in REFUSALS and b"Retry-After" not in response.headers
        is_page = status < 300 and status not in (204, 205)
        # A side request's steps, such as a login, are never taken twice.
        is_once = self.steps and not self.lease
        if is_once or not (isinstance(response, TextResponse) and (is_page or is_refusal)):
            return Verdict.FINAL
        page = page_of(self.request, response)
        limits = options.render_shell_text, options.render_shell_links
        obstacle = detect_obstacle(page, status, *limits)
        if is_page and not obstacle:
            return Verdict.PAGE
        may_have_expired = bool(state_of(self.request).session_id) and not obstacle
        if may_have_expired or is_login_wall(status, page):
            return Verdict.FINAL
        if obstacle == "challenge" and is_page and not can_render:
            return Verdict.SHELL  # only a browser could tell it from an app's waiting screen
        if obstacle:
            return _VERDICTS[obstacle]
        # A plain 403 is about one page, unless that page is a seed or from a sitemap, or all
        # pages get one.
        if status == 403 and self.lease:
            extras = self.lease.candidate.extras or {}
            self.is_plain_refusal = not self.history.forbids_all(self.request.url)
            if "seed" in extras or "listed" in extras or not self.is_plain_refusal:
                return Verdict.BLOCKED
        return Verdict.FINAL
