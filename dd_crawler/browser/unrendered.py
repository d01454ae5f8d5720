"""Pages that are stored although their scripts have not done their work.

Such a page ends as failed, so that the crawl's ending counts it and `retry` queues it again.
"""

from dd_crawler.records import Lease, Outcome
from dd_crawler.urls import digest
from dd_crawler.worker.services import Services

_KEPT_AFTER_REPLACING = 3600  # seconds, in case the worker dies before the new item is safe


async def mark_unrendered(services: Services, lease: Lease, reason: str) -> None:
    lease.result.facts |= {"needs_browser": True, "render_error": reason}
    if services.worker:
        lease.result.end(Outcome.FAILED, reason)
        await services.kv.put(_key(lease), b"1")


async def replace_if_unrendered(services: Services, lease: Lease) -> None:
    """A page that has an item is read again only for its links, unless that item was a shell."""
    if lease.result.outcome is None and await services.kv.get(_key(lease)):
        lease.has_item = False
        await services.kv.put(_key(lease), b"1", _KEPT_AFTER_REPLACING)


def _key(lease: Lease) -> str:
    return f"unrendered:{digest(lease.candidate.url).hex()}"
