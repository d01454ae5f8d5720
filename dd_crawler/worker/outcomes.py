"""How work on a lease stops, and how its outcome is decided.

`LeaseResult.end` records an outcome, and `LeaseResult.give_back` has the URL queued again untried.
A downloader middleware does either with `raise end_lease(...)` or `raise give_back(...)`.
"""

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from dd_crawler.records import Lease, LeaseResult, Outcome
from dd_crawler.worker.request_state import state_of


class LeaseDone(IgnoreRequest):
    """The lease has its result, so nothing goes on to the spider."""


def end_lease(lease: Lease, outcome: Outcome, reason: str | None = None) -> LeaseDone:
    lease.result.end(outcome, reason)
    return LeaseDone(reason or outcome)


def give_back(request: Request) -> LeaseDone:
    """Its lease, if it has one, goes back to the queue."""
    if lease := state_of(request).lease:
        lease.result.give_back()
    return LeaseDone("given back")


def conclude(result: LeaseResult, *, is_stopping: bool) -> None:
    """Once Scrapy is done with a request, decide for a lease that no component has ended."""
    if result.outcome is not None:
        return
    if is_stopping and not result.wrote_item:
        result.give_back()
    elif is_stopping:
        result.end(Outcome.SUCCESS)
    elif result.status is None:
        result.end(Outcome.FAILED, "no_response")
    elif result.status >= 400:
        result.end(Outcome.FAILED, f"http_{result.status}")
    else:
        result.end(Outcome.SUCCESS)
