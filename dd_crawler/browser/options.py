import json
import re
from dataclasses import dataclass
from typing import Any, Literal, get_args

from dd_crawler.options.declare import Components, OptionGroup, option, words
from dd_crawler.options.network import proxy_url
from dd_crawler.patterns import Pattern
from dd_crawler.urls import host_of, is_onion, resolve

Mode = Literal["auto", "http", "browser", "playwright", "selenium", "obscura"]
MODES: tuple[str, ...] = get_args(Mode)
Pins = tuple[tuple[Pattern, str], ...]


def _pins(given: Any) -> Pins:
    expected = f'a JSON object such as {{"/app/": "browser"}}, with values from {", ".join(MODES)}'
    try:
        mapping = dict(json.loads(given or "{}") if isinstance(given, str) else given)
        pins = tuple((Pattern(key), mode) for key, mode in mapping.items())
    except (ValueError, TypeError) as error:
        raise ValueError(f"{expected} ({error})") from None
    if any(mode not in MODES for _, mode in pins):
        raise ValueError(expected)
    return pins


def _zone(given: Any) -> str:
    if given != "UTC":
        from zoneinfo import available_timezones

        if given not in available_timezones():
            raise ValueError("a time zone such as Europe/Paris")
    return str(given)


def _locale(given: Any) -> str:
    if not re.fullmatch(r"[a-zA-Z]{2,3}([-_][a-zA-Z0-9]{2,8})*", given):
        raise ValueError("a locale such as en-US")
    return str(given).replace("_", "-")


def _hosts(given: Any) -> tuple[str, ...]:
    urls = [resolve(host if "://" in host else f"http://{host}") for host in words(given)]
    if not all(url and "*" not in url for url in urls):
        raise ValueError("host names, separated by commas")
    return tuple(host_of(url) for url in urls if url)


def _server(given: Any) -> str:
    if given and not resolve(given):
        raise ValueError("a URL such as http://grid:4444")
    return str(given)


def _proxies(given: Any) -> tuple[str, ...]:
    return tuple(map(proxy_url, words(given)))


@dataclass(frozen=True)
class RenderOptions(OptionGroup):
    """Browsers"""

    order = 52
    plugin = "dd_crawler.browser.own_spiders.render_on_request"

    render: Mode = option(
        "auto",
        "`auto` renders only the pages that need it, `http` none and `browser` all. `playwright`, "
        "`selenium` and `obscura` render all with that back end.",
        shared=True,
    )
    render_urls: Pins = option(
        (),
        "A JSON object from regular expressions to values of `RENDER`. The first match counts.",
        shared=True,
        parse=_pins,
    )
    render_recipes: str = option("", "A YAML or JSON file of steps to take on matching pages.")
    render_shell_text: int = option(
        200, "A script shell has fewer characters of text than this.", shared=True
    )
    render_shell_links: int = option(5, "A script shell has fewer links than this.", shared=True)
    render_contexts: int = option(
        4, "The most browser contexts, and so pages at once, in one worker.", least=1, most=100
    )
    render_context_pages: int = option(100, "A context is replaced after this many pages.", least=1)
    render_timeout: float = option(
        30, "Seconds for one page in the browser. Each step of a recipe adds its own.", least=0.1
    )
    render_quiet: float = option(
        0.2, "A page has settled after this many seconds with no request and no change.", most=60
    )
    render_challenge_wait: float = option(15, "Seconds that a challenge gets in a fresh context.")
    render_media: bool = option(False, "Load images, fonts and media even with no screenshot.")
    render_dismiss_consent: bool = option(True, "Close consent banners, refusing where possible.")
    render_locale: str = option("en-US", "The browser's locale.", parse=_locale)
    render_timezone: str = option(
        "UTC", "The browser's time zone, such as `Europe/Paris`.", parse=_zone
    )
    render_screenshots: bool = option(False, "Save a screenshot of each rendered page.")
    render_network_log: bool = option(False, "Save a list of each rendered page's requests.")
    render_folder: str = option("renders", "Where screenshots and network logs are saved.")
    chromium_bin: str = option(
        "", "Chromium or Chrome. Empty means the one on PATH, or else Playwright's own."
    )
    browser_sandbox: bool = option(True, "Run Chromium in its sandbox. It has none under root.")
    playwright_cdp_url: str = option(
        "", "A running Chromium's DevTools address, to use in place of starting one.", secret=True
    )
    playwright_connect_url: str = option("", "Or a Playwright server's address.", secret=True)
    chromedriver_bin: str = option("", "chromedriver. Empty means the one on PATH.")
    selenium_url: str = option(
        "", "A Selenium grid to use in place of chromedriver.", secret=True, parse=_server
    )
    obscura_url: str = option(
        "",
        "Refused: a running obscura cannot be held to the rules. Use `OBSCURA_BIN`.",
        secret=True,
    )
    obscura_bin: str = option("", "obscura. Empty means the one on PATH.")
    render_gateway_host: str = option(
        "127.0.0.1", "This machine's address, as a browser on another machine sees it."
    )

    @property
    def has_remote_playwright(self) -> bool:
        return bool(self.playwright_cdp_url or self.playwright_connect_url)

    def components(self) -> Components:
        return {
            "DOWNLOADER_MIDDLEWARES": {"dd_crawler.browser.middleware.EscalationMiddleware": 600},
        }


@dataclass(frozen=True)
class BlockOptions(OptionGroup):
    """Blocked sites"""

    order = 54

    proxy_pool: tuple[str, ...] = option(
        (),
        "HTTP or SOCKS5 proxies, separated by commas. A site stays on one until it is blocked.",
        secret=True,
        parse=_proxies,
    )
    capsolver_key: str = option("", "A CapSolver key, for `SOLVER_HOSTS` only.", secret=True)
    capsolver_url: str = option("https://api.capsolver.com", "CapSolver's API.")
    solver_hosts: tuple[str, ...] = option(
        (), "The hosts that are yours to crawl, on which a challenge may be solved.", parse=_hosts
    )
    solver_max_solves: int = option(10, "The most solves in one crawl, by all workers.")

    def may_solve(self, url: str) -> bool:
        """An onion address is never given to the service."""
        return bool(self.capsolver_key) and host_of(url) in self.solver_hosts and not is_onion(url)
