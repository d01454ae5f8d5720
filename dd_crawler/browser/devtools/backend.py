"""The interface of a rendering back end, and what those that start Chromium share."""

import asyncio
import os
from collections.abc import Callable
from typing import Any, Protocol

from dd_crawler.browser.devtools.egress_proxy import ProxySession
from dd_crawler.browser.options import RenderOptions

Listener = Callable[[dict[str, Any]], None]
# Chromium's own rule is to reach loopback directly, past any proxy.
NO_BYPASS = "<-loopback>"


class CommandError(Exception):
    """The browser refused a command, or is gone."""


class UnusableError(Exception):
    """The back end cannot start, or cannot keep the rules. The message says which, to the user."""


class Tab(Protocol):
    """A page in a context of its own, as a DevTools session."""

    gone: asyncio.Event  # set if the page or its browser has crashed or closed

    async def send(self, method: str, /, **params: Any) -> dict[str, Any]:
        """Raises CommandError, and nothing else."""

    def on(self, event: str, listener: Listener) -> None: ...

    async def close(self) -> None:
        """Discard the context too."""


class Browser(Protocol):
    """Starts at the first tab, and again at the first tab after a crash."""

    # Whether it is known to honour the proxy that it is given. If not, each tab is tested.
    is_trusted: bool

    async def open_tab(self, proxy_session: ProxySession) -> Tab:
        """A tab that connects only through that session. Raises UnusableError or CommandError."""

    async def close(self) -> None: ...


def has_sandbox(options: RenderOptions) -> bool:
    """Chromium will not run its sandbox as root."""
    return options.browser_sandbox and os.geteuid() != 0


def chromium_flags(proxy_session: ProxySession, user_agent: str) -> list[str]:
    """Close every way round the egress proxy. Chromium's own requests lack its password."""
    return [
        f"--proxy-server={proxy_session.server}",
        f"--proxy-bypass-list={NO_BYPASS}",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {proxy_session.host}",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's name
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
        "--block-new-web-contents",
        "--disable-gpu",
        f"--user-agent={user_agent}",  # for workers and frames, which have no tab's override
    ]
