"""The obscura back end: a light renderer that serves the DevTools protocol."""

import asyncio

from dd_crawler.fetch.browser.backend import CommandError, Tab, UnusableError
from dd_crawler.fetch.browser.devtools import DevTools
from dd_crawler.fetch.browser.gateway import USER, Passage
from dd_crawler.fetch.browser.programs import Program
from dd_crawler.fetch.capabilities import find_obscura, obscura_url
from dd_crawler.options.render import RenderOptions


class Obscura:
    is_trusted = False

    def __init__(self, options: RenderOptions) -> None:
        self._options = options
        self._server: DevTools | None = None
        self._connecting = asyncio.Lock()

    async def open_tab(self, passage: Passage) -> Tab:
        try:
            if url := obscura_url(self._options):
                return await self._on_server(url, passage)
            return await self._in_own_process(passage)
        except CommandError as error:
            raise UnusableError(f"{error}; check OBSCURA_URL or OBSCURA_BIN") from None

    async def _on_server(self, url: str, passage: Passage) -> Tab:
        async with self._connecting:
            if not (self._server and self._server.is_open):
                await self.close()
                self._server = await DevTools.connect(url)
        return await self._server.open_tab(passage.server)

    async def _in_own_process(self, passage: Passage) -> Tab:
        """Its proxy is the whole process's. The environment keeps the password out of `ps`."""
        proxy = passage.server.replace("//", f"//{USER}:{passage.password}@")
        program = await Program.serve(
            str(find_obscura(self._options)),
            *("serve", "--port", "{port}", "--allow-private-network"),  # the gateway judges that
            environment={"OBSCURA_PROXY": proxy},
        )
        devtools = None

        async def close() -> None:
            if devtools:
                await devtools.close()
            await program.stop()

        try:
            devtools = await DevTools.connect(program.url)
            tab = await devtools.open_tab(None)
        except BaseException:
            await close()
            raise
        tab.on_close = close
        return tab

    async def close(self) -> None:
        if self._server:
            await self._server.close()
