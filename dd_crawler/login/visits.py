"""The requests that a login makes, and what their replies say of the visitor."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Protocol

from dd_crawler.extract.walls import PASSWORD_INPUT, Document, is_login_url, is_login_wall
from dd_crawler.login.accounts import Account
from dd_crawler.login.forms import login_links
from dd_crawler.login.logouts import is_logout_url, offers_logout
from dd_crawler.records import FetchError
from dd_crawler.urls import site_of

_MOST_HOPS = 10


@dataclass(frozen=True)
class Step:
    url: str = field(repr=False)  # a form may put the password in it
    body: str | None = field(default=None, repr=False)  # makes it a POST
    referer: str | None = None
    anonymous: bool = False  # without cookies
    rendered: bool = False
    actions: list[dict[str, Any]] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Visit:
    status: int
    page: Document
    location: str | None = None  # where it redirects to
    nofollow: bool = False


class Visitor(Protocol):
    proxy: str | None  # the one that its requests took

    @property
    def can_render(self) -> bool: ...

    async def send(self, step: Step) -> Visit:
        """One request, in the site's turn. Raises FetchError if there is no reply."""


class Standing(IntEnum):
    """How far a reply treats its visitor as logged in."""

    REFUSED = 0
    INVITED = 1  # to log in
    UNKNOWN = 2
    MEMBER = 3


def standing_of(visit: Visit) -> Standing:
    page = visit.page
    if visit.location:
        return Standing.REFUSED if is_login_url(visit.location) else Standing.UNKNOWN
    if visit.status >= 400 or is_login_wall(visit.status, page):
        return Standing.REFUSED
    has_password = page.tree.css_first(PASSWORD_INPUT) is not None
    if has_password and is_login_url(page.url):
        return Standing.REFUSED
    if offers_logout(page):
        return Standing.MEMBER
    is_inviting = has_password or is_login_url(page.url) or login_links(page)
    return Standing.INVITED if is_inviting else Standing.UNKNOWN


async def visit(visitor: Visitor, account: Account, step: Step) -> Visit:
    """Follow redirects, within the account's site. A site in trouble raises FetchError."""
    for _ in range(_MOST_HOPS):
        seen = await visitor.send(step)
        if seen.status >= 500 or seen.status in (408, 429):
            raise FetchError(f"http_{seen.status}", retry=True, status=seen.status)
        target = seen.location
        if not target or site_of(target) != account.site or is_logout_url(target):
            break
        body = step.body if seen.status in (307, 308) else None
        if body and not account.may_go_to(target, step.url):
            break
        step = replace(step, url=target, body=body, actions=None)
    return seen
