"""The cookies with which one worker passed a gate, and how the other workers get them."""

import asyncio
from dataclasses import astuple, dataclass
from typing import Any

import msgpack

from dd_crawler.records import KeyValueStore
from dd_crawler.urls import fingerprint

_TABLE = "gates"
_COUNT = "count"
_KEPT = 500  # the latest passes; a field is reused after so many


@dataclass(slots=True)
class GatePass:
    """A redirect within a site that set a new cookie. It may have opened a gate."""

    site: str
    entry: str  # the URL that redirected, such as /accept?back=/news
    target: str
    chain: list[bytes]  # the fingerprints of the entry, and of those that redirected to it
    settled: list[bytes]  # those of them that need no second visit
    names: list[str]  # of the new cookies
    key: bytes  # a hash of their names and values
    cookies: list[dict[str, Any]]  # the site's whole jar, or nothing if it may hold a secret
    # Whether the redirect went back to its chain's start, so that no page showed a gate.
    is_automatic: bool

    def is_entry(self, url: str) -> bool:
        """Each page's gate may have its own link, as in /accept?back=/a and /a?adult=1."""
        (path, _, query), (own_path, _, own_query) = url.partition("?"), self.entry.partition("?")
        if query and own_query:
            has_same_keys = _keys(query) == _keys(own_query)
            if query == own_query or (path == own_path and has_same_keys):
                return True
        return fingerprint(url) in self.chain


def _keys(query: str) -> set[str]:
    return {pair.partition("=")[0] for pair in query.split("&")}


class PassLog:
    """A numbered list in the key-value store, which each worker reads from where it left off."""

    def __init__(self, kv: KeyValueStore) -> None:
        self._kv = kv
        self._count = 0
        self._unread: set[int] = set()
        self._own: set[int] = set()
        self._reading = asyncio.Lock()
        self._asked = self._answered = 0

    async def add(self, gate_pass: GatePass) -> None:
        number = await self._kv.add_to_field(_TABLE, _COUNT)
        self._own.add(number)
        packed = msgpack.packb((number, astuple(gate_pass)))
        await self._kv.put_field(_TABLE, str(number % _KEPT), packed)

    async def read_new(self) -> list[GatePass]:
        """Those that other workers have added since the last call."""
        asked = self._asked = self._asked + 1
        async with self._reading:
            if self._answered >= asked:  # a reading that began after this call has taken them
                return []
            asked = self._asked
            count = int(await self._kv.get_field(_TABLE, _COUNT) or 0)
            self._unread.update(range(max(self._count, count - _KEPT) + 1, count + 1))
            self._count, found = count, []
            for number in sorted(self._unread):
                if number not in self._own and number > count - _KEPT:
                    packed = await self._kv.get_field(_TABLE, str(number % _KEPT))
                    stored_number, fields = msgpack.unpackb(packed) if packed else (0, ())
                    if stored_number < number:  # counted, but not yet written
                        continue
                    found.append(GatePass(*fields))
                self._unread.discard(number)
                self._own.discard(number)
            self._answered = asked
            return found
