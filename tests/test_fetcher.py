"""Side requests: their redirects and retries, and the result of a lease that is given back."""

import asyncio
from types import SimpleNamespace

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from dd_crawler.records import FetchError, LeaseResult, Outcome
from dd_crawler.worker.fetcher import Fetcher
from dd_crawler.worker.outcomes import conclude
from dd_crawler.worker.settings import EffectiveSettings


def get(*answers, **arguments):
    """The last status, and the paths asked for. An answer is a status, a Location or an error."""
    remaining, paths = list(answers), []

    async def send(request):
        paths.append(request.url.removeprefix("http://a.test"))
        if isinstance(answer := remaining.pop(0), FetchError):
            raise answer
        if isinstance(answer, bytes):
            return Response(request.url, 302, {"Location": answer})
        return Response(request.url, answer)

    fetcher = Fetcher(SimpleNamespace(settings=EffectiveSettings(Settings({"RETRY_BACKOFF": 0}))))
    request = Request("http://a.test/", meta={"verbatim_url": True})
    return asyncio.run(fetcher.get(request, send=send, **arguments)).status, paths


def test_a_location_is_read_byte_for_byte():
    assert get(b"/caf\xe9", b"/caf\xc3\xa9", 200) == (200, ["/", "/caf%E9", "/caf%C3%A9"])


def test_redirects_end_at_their_limit():
    assert get(b"/1", b"/2", b"/3", max_redirects=2) == (302, ["/", "/1", "/2"])


def test_each_hop_has_its_own_retries():
    timeout = FetchError("timeout", retry=True)
    assert get(503, timeout, b"/1", 500, 500, 500) == (500, ["/"] * 3 + ["/1"] * 3)


def test_retries_can_be_left_to_the_caller():
    assert get(503, retries=False) == (503, ["/"])


def test_a_lasting_failure_is_not_retried():
    with pytest.raises(FetchError, match="robots_denied"):
        get(FetchError("robots_denied"), 200)


def test_a_lease_that_is_given_back_gets_no_outcome_afterwards():
    result = LeaseResult(Outcome.FAILED, "timeout", status=200, retry_in=1, wrote_item=True)
    result.give_back()
    result.end(Outcome.SUCCESS)
    conclude(result, is_stopping=False)
    assert (result.outcome, result.retry_in, result.wrote_item) == (None, None, False)
