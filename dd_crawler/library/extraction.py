"""From a stored item to a Page, by the code of `export`."""

import json
from dataclasses import fields

from threadpoolctl import ThreadpoolController

from dd_crawler.corpus import items
from dd_crawler.corpus.documents import Row, document_of
from dd_crawler.corpus.templates import HostProfile
from dd_crawler.library.page import Page

_FROM_ROW = [field.name for field in fields(Page) if field.name in Row.__struct_fields__]
_THREAD_POOLS = ThreadpoolController()


def page_of(line: bytes) -> Page | None:
    """None if a pipeline has made the item into something else."""
    if not (item := items.decode(line)):
        return None
    # The arrays are small, and idle BLAS threads spin. The caller's own work keeps its threads.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        row = document_of(item, HostProfile()).row
    return Page(
        **{name: getattr(row, name) for name in _FROM_ROW},
        depth=item.facts.get("depth", 0),
        item=json.loads(line),
    )
