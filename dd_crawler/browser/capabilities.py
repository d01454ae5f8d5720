"""What each back end can do, and whether it can run on this machine. Nothing here starts one."""

import os
import shutil
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from dd_crawler.browser.options import RenderOptions
from dd_crawler.errors import UserError

_CHROMIUMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_PLAYWRIGHT_HOMES = ("~/.cache/ms-playwright", "~/Library/Caches/ms-playwright")


@dataclass(frozen=True)
class Capabilities:
    name: str
    javascript: bool
    interaction: bool  # recipes, and so challenges and logins
    conditional_get: bool
    cookies: bool  # shared with the other back ends
    concurrency: int  # pages at once in one worker, by default
    # As benchmarks/render.py measures them: one small page on loopback, and the memory of a
    # whole worker. None has not been measured.
    latency_ms: float | None
    memory_mb: int | None


# Cheapest first, which is the order in which they are tried.
BACKENDS = {
    backend.name: backend
    for backend in (
        Capabilities("http", False, False, True, True, 100, 0.3, 70),
        Capabilities("obscura", True, False, False, False, 4, None, None),
        Capabilities("playwright", True, True, False, True, 4, 330, 420),
        Capabilities("selenium", True, True, False, True, 1, 400, 610),
    )
}


@dataclass(frozen=True)
class Availability:
    available: bool
    detail: str  # what was found, or what is missing
    enable: str | None = None  # the command that makes it available


def report(options: RenderOptions) -> list[dict[str, Any]]:
    """Each back end's Capabilities and Availability, as plain data."""
    return [asdict(BACKENDS[name]) | asdict(availability(name, options)) for name in BACKENDS]


def renderers_for(mode: str, options: RenderOptions) -> list[str]:
    """The available back ends that a value of RENDER may use, in the order to try them."""
    if mode in BACKENDS:
        names: tuple[str, ...] = (mode,) if BACKENDS[mode].javascript else ()
    else:
        names = ("playwright",) if mode == "browser" else ("obscura", "playwright")
    return [name for name in names if availability(name, options).available]


def renderer_for(mode: str, options: RenderOptions) -> str | None:
    """The fullest of them."""
    return next(reversed(renderers_for(mode, options)), None)


def require(mode: str, options: RenderOptions, *, interaction: bool = False) -> None:
    """Raise a UserError unless a value of RENDER can work here, with a recipe if need be."""
    if mode in ("auto", "http") and not interaction:
        return
    name = mode if mode in BACKENDS else "playwright"
    if interaction and not BACKENDS[name].interaction:
        raise UserError(f"The back end {name} cannot take steps on a page: use `browser`")
    if not (found := availability(name, options)).available:
        raise UserError(f"The back end {name} cannot run ({found.detail}): {found.enable}")


@lru_cache(maxsize=32)
def availability(name: str, options: RenderOptions) -> Availability:
    if name == "playwright":
        if options.has_remote_playwright:
            return Availability(True, "a remote browser")
        if chromium := find_chromium(options):
            return Availability(True, chromium)
        if options.chromium_bin:
            return _not_a_program("CHROMIUM_BIN")
        return Availability(False, "no Chromium", "playwright install --with-deps chromium")
    if name == "selenium":
        return _selenium(options)
    if name == "obscura":
        if program := find_obscura(options):
            return Availability(True, program)
        if obscura_url(options):  # it ignores the proxy of a context
            why = "a server at OBSCURA_URL cannot be held to the address rules or robots.txt"
            return Availability(False, why, "export OBSCURA_BIN=/path/to/obscura")
        return Availability(False, "no obscura", "export OBSCURA_BIN=/path/to/obscura")
    return Availability(True, "built in")


def _selenium(options: RenderOptions) -> Availability:
    from dd_crawler import extras

    if lacking := extras.missing("selenium"):
        return Availability(False, "no selenium package", extras.install_command(lacking))
    if options.selenium_url:
        return Availability(True, "the grid at SELENIUM_URL")
    if driver := find_chromedriver(options):
        return Availability(True, driver)
    if options.chromedriver_bin:
        return _not_a_program("CHROMEDRIVER_BIN")
    return Availability(False, "no chromedriver", "sudo apt-get install chromium-driver")


def _not_a_program(setting: str) -> Availability:
    return Availability(False, f"{setting} names no program", f"-s {setting}=/path/to/program")


def find_chromium(options: RenderOptions, *, whole: bool = False) -> str | None:
    """The headless shell is preferred, for its lower cost, unless the `whole` browser is wanted."""
    if options.chromium_bin:
        return _program(options.chromium_bin)
    homes = (os.environ.get("PLAYWRIGHT_BROWSERS_PATH"), *_PLAYWRIGHT_HOMES)
    names = _CHROMIUMS if whole else (*_SHELLS, *_CHROMIUMS)
    downloaded = (
        str(path)
        for home in filter(None, homes)
        for name in names
        for path in sorted(Path(home).expanduser().glob(f"chromium*/*/{name}"), reverse=True)
    )
    return _program(*names, _MAC_CHROME) or _program(*downloaded)


def find_chromedriver(options: RenderOptions) -> str | None:
    return _program(options.chromedriver_bin or "chromedriver")


def obscura_url(options: RenderOptions) -> str:
    return options.obscura_url or os.environ.get("OBSCURA_URL", "")


def find_obscura(options: RenderOptions) -> str | None:
    return _program(options.obscura_bin or os.environ.get("OBSCURA_BIN") or "obscura")


def _program(*names: str) -> str | None:
    return next(filter(None, (shutil.which(Path(name).expanduser()) for name in names)), None)
