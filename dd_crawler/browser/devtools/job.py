"""What a back end is asked to render, and what it returns."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

from dd_crawler.browser.devtools.recipes import RecipeStep
from dd_crawler.browser.devtools.upstream import ProxyRoute
from dd_crawler.records import Reply


class Allows(Protocol):
    async def __call__(self, url: str, *, is_navigation: bool, may_act: bool) -> bool:
        """Whether the crawl's rules let a page load a URL of its own site."""


@dataclass(frozen=True, slots=True)
class Widget:
    """A challenge's widget, as its attributes describe it."""

    kind: str
    site_key: str
    action: str = ""
    cdata: str = ""


# Takes a widget and its page's URL. Gives a token, or None.
Solve = Callable[[Widget, str], Awaitable[str | None]]
SOLVE_SECONDS = 120  # the longest that it takes


class Missing(IntEnum):
    """The worst of what a page's scripts asked for and did not get."""

    NOTHING = 0
    MINOR = 1  # such as another site's script, which is often only a counter
    PERHAPS_OWN = 2  # a script that its site does not have, or data that may be a long poll
    OWN = 3  # a script or data that its site failed to deliver


@dataclass(slots=True)
class RenderJob:
    """One page to render."""

    url: str
    route: ProxyRoute
    allows: Allows
    is_login_page: Callable[[str], bool]  # whether a redirect to that URL asks for a login
    # Held while a request to that URL is in flight, to keep to its server address's limits.
    address_slot: Callable[[str], AbstractAsyncContextManager[None]]
    timeout: float
    max_size: int
    headers: Mapping[str, str] = field(default_factory=dict)  # for the page's own host
    steps: tuple[RecipeStep, ...] = ()
    # Follow redirects on the page's site. Without it they are replies, as they are over HTTP.
    follows: bool = False
    delay: float = 0  # the least seconds between two navigations
    uses_cookies: bool = True
    is_logged_in: bool = False  # what its scripts send is done in the name of an account
    allows_write: Callable[[str], bool] = lambda url: False  # the user has allowed that URL
    repeats_steps: bool = True  # whether they may be taken again after a crash
    posts_to_own_site_only: bool = False  # what is typed may be sent to no other site
    is_fresh: bool = False  # it gets a new context
    may_navigate: bool = False  # it was a challenge, and may navigate on its site to be let in
    renders_404: bool = False  # otherwise a 404 is given as it came, and its scripts are not run
    keeps_source: bool = False  # the result also has the page as the server sent it
    is_challenge: Callable[[Reply], bool] | None = None
    challenge_wait: float = 0
    solve: Solve | None = None
    on_sent: Callable[[], None] | None = None

    @property
    def is_private(self) -> bool:
        """Its steps may log in, and no other page is to share its cookies or its storage."""
        return bool(self.steps) and not self.uses_cookies


@dataclass(slots=True)
class RenderResult:
    reply: Reply
    screenshots: list[bytes] = field(default_factory=list)
    requests: list[dict[str, Any]] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)  # of the `eval_js` steps
    missing: Missing = Missing.NOTHING
    writes_refused: int = 0
    source: bytes = b""  # if the job asked for it
