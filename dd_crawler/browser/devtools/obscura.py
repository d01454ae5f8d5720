"""The obscura back end: a light renderer that serves the DevTools protocol.

It fetches documents and scripts and follows redirects without asking, so its tabs are relayed.
"""

import contextlib
import tempfile

from dd_crawler.browser.capabilities import find_obscura
from dd_crawler.browser.devtools.backend import CommandError, Tab, UnusableError
from dd_crawler.browser.devtools.certificates import Authority
from dd_crawler.browser.devtools.egress_proxy import USER, ProxySession, Relay
from dd_crawler.browser.devtools.programs import Program
from dd_crawler.browser.devtools.relay import RelayedTab
from dd_crawler.browser.devtools.websocket import DevTools
from dd_crawler.browser.options import RenderOptions
from dd_crawler.fetch.http import HttpClient


class Obscura:
    is_trusted = False

    def __init__(self, options: RenderOptions, client: HttpClient) -> None:
        self._options = options
        self._client = client
        self._authority = Authority()

    async def open_tab(self, proxy_session: ProxySession) -> Tab:
        """Its proxy is the whole process's, so each tab has a process."""
        async with contextlib.AsyncExitStack() as stack:
            trusted = stack.enter_context(tempfile.NamedTemporaryFile(buffering=0))  # noqa: SIM115
            trusted.write(self._authority.pem)
            proxy = proxy_session.server.replace("//", f"//{USER}:{proxy_session.password}@")
            program = await Program.serve(
                str(find_obscura(self._options)),
                *(
                    "serve",
                    "--port",
                    "{port}",
                    "--allow-private-network",
                ),  # the egress proxy judges that
                # The environment keeps the password out of `ps`.
                environment={"OBSCURA_PROXY": proxy, "SSL_CERT_FILE": trusted.name},
            )
            stack.push_async_callback(program.stop)
            try:
                devtools = await DevTools.connect(program.url)
                stack.push_async_callback(devtools.close)
                tab = await devtools.open_tab(None)
            except CommandError as error:
                raise UnusableError(f"{error}; check OBSCURA_BIN") from None
            tab.on_close = stack.pop_all().aclose
        relayed = RelayedTab(tab, proxy_session, self._client)
        proxy_session.relay = Relay(relayed.answer, self._authority.context_for)
        return relayed

    async def close(self) -> None:
        """Each process has ended with its tab."""
