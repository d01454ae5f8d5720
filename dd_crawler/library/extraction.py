"""From a stored item to a Page, by the code of `export`."""

import json
from dataclasses import fields

from threadpoolctl import ThreadpoolController

from dd_crawler.corpus import items
from dd_crawler.corpus.documents import Row, documents_of
from dd_crawler.corpus.templates import HostProfile
from dd_crawler.library.page import Page

_FROM_ROW = [field.name for field in fields(Page) if field.name in Row.__struct_fields__]
_THREAD_POOLS = ThreadpoolController()


def pages_of(lines: list[bytes]) -> list[Page | None]:
    """None where a pipeline has made the item into something else."""
    found = list(map(items.decode, lines))
    # The arrays are small, and idle BLAS threads spin. The caller's own work keeps its threads.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        documents = iter(documents_of([(item, HostProfile()) for item in found if item]))
    return [
        _page(next(documents).row, item, line) if item else None
        for item, line in zip(found, lines, strict=True)
    ]


def _page(row: Row, item: items.Item, line: bytes) -> Page:
    return Page(
        **{name: getattr(row, name) for name in _FROM_ROW},
        depth=item.facts.get("depth", 0),
        item=json.loads(line),
    )
