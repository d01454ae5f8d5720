"""The user's pool of proxies. All workers keep a site on one until it is blocked there."""

import zlib

from cachetools import TTLCache

from dd_crawler.records import KeyValueStore

_SITES = 20_000
_FRESH = 2  # seconds for which a worker trusts its copy


class ProxyPool:
    def __init__(self, proxies: tuple[str, ...], kv: KeyValueStore) -> None:
        self.proxies = proxies
        self._kv = kv
        self._moves: TTLCache[str, int] = TTLCache(_SITES, _FRESH)

    async def proxy_for(self, site: str) -> str:
        if (moves := self._moves.get(site)) is None:
            moves = self._moves[site] = int(await self._kv.get(f"proxy:{site}") or 0)
        return self.proxies[(self._first(site) + moves) % len(self.proxies)]

    async def move_on(self, site: str, blocked: str) -> str:
        """The site's next proxy. Pages that were blocked on the same one move it only once."""
        self._moves.pop(site, None)
        if await self.proxy_for(site) == blocked:
            moves = self._moves[site] = self._moves.get(site, 0) + 1
            await self._kv.put(f"proxy:{site}", b"%d" % moves)
        return await self.proxy_for(site)

    def _first(self, site: str) -> int:
        return zlib.crc32(site.encode())  # spreads the sites, alike in every worker
