from dataclasses import dataclass
from typing import Any, Literal

from dd_crawler.options.declare import Components, OptionGroup, option
from dd_crawler.urls import resolve


def _service_url(given: Any) -> str:
    if given and not resolve(str(given)):
        raise ValueError("an http or https URL")
    return str(given).rstrip("/")


@dataclass(frozen=True)
class LoginOptions(OptionGroup):
    """Logins"""

    order = 70

    login_credentials: str = option(
        "", "A JSON file that lists `url`, `login` and `password` for each site."
    )
    autologin_enabled: bool = option(
        False, "Look for each site's login form. Needs the `login` extra.", shared=True
    )
    autologin_url: str = option(
        "", "An autologin service that logs in for this worker.", secret=True, parse=_service_url
    )
    auth_wall_policy: Literal["skip", "abort", "relogin", "keep"] = option(
        "skip",
        "At a login wall: `skip` the page, `abort` the crawl, `relogin` and try it once more, or "
        "`keep` it as a page if its status is 200. An expired session is renewed under all.",
        shared=True,
    )
    login_refetch_pages: int = option(
        5000,
        "How many pages of seeds' sites a worker's run lists in Redis, to be fetched again if "
        "their site gets a login later. Walls are always listed, and under `AUTOLOGIN_ENABLED` "
        "all pages.",
        shared=True,
    )

    def components(self) -> Components:
        return {"DOWNLOADER_MIDDLEWARES": {"dd_crawler.login.middleware.LoginMiddleware": 300}}
