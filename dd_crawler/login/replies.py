"""The requests that a login makes, and whether a reply shows us as logged in."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import PASSWORD_INPUT, is_login_url, is_login_wall
from dd_crawler.login.forms import login_links
from dd_crawler.login.logouts import offers_logout


@dataclass(frozen=True)
class LoginRequest:
    url: str = field(repr=False)  # a form may put the password in it
    body: str | None = field(default=None, repr=False)  # makes it a POST
    referer: str | None = None
    anonymous: bool = False  # without cookies
    rendered: bool = False
    actions: list[dict[str, Any]] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class LoginReply:
    status: int
    page: Page
    location: str | None = None  # where it redirects to
    nofollow: bool = False


class LoginClient(Protocol):
    proxy: str | None  # the one that its requests took

    @property
    def can_render(self) -> bool: ...

    async def fetch(self, request: LoginRequest) -> LoginReply:
        """Follows redirects within the account's site. Raises FetchError if the site is down."""


class AuthState(IntEnum):
    """What a reply shows of a login, from worst to best. The numbers are stored."""

    REFUSED = 0  # a wall or an error
    LOGGED_OUT = 1  # it offers a login
    UNKNOWN = 2
    LOGGED_IN = 3  # it offers a logout


def auth_state_of(reply: LoginReply) -> AuthState:
    page = reply.page
    if reply.location:
        return AuthState.REFUSED if is_login_url(reply.location) else AuthState.UNKNOWN
    if reply.status >= 400 or is_login_wall(reply.status, page):
        return AuthState.REFUSED
    has_password = page.tree.select_one(PASSWORD_INPUT) is not None
    if has_password and is_login_url(page.url):
        return AuthState.REFUSED
    if offers_logout(page):
        return AuthState.LOGGED_IN
    is_inviting = has_password or is_login_url(page.url) or login_links(page)
    return AuthState.LOGGED_OUT if is_inviting else AuthState.UNKNOWN
