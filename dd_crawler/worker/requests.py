"""Converting between the crawl's records and Scrapy's requests and responses."""

import os
from typing import Any

from frostwork.encoding import codec_name
from scrapy import Request, Spider
from scrapy.http import Response, TextResponse
from scrapy.responsetypes import responsetypes

from dd_crawler.extract.document import DocumentPage
from dd_crawler.extract.page import Page
from dd_crawler.fetch import content_types
from dd_crawler.fetch.content_types import type_and_charset
from dd_crawler.fetch.headers import location_text
from dd_crawler.records import Candidate, Lease, Outcome, Reply, Role
from dd_crawler.urls import digest, fingerprint, host_of, origin_of, resolve, route_of
from dd_crawler.worker.document_response import DocumentResponse
from dd_crawler.worker.headers import IndexedHeaders, header_of, values_of
from dd_crawler.worker.messages import PageRequest, PageResponse, encoding_label
from dd_crawler.worker.request_state import STATE_KEY, RequestKind, RequestState, state_of
from dd_crawler.worker.runtime import runtime_of
from dd_crawler.worker.stored_requests import pack_request, unpack_request


def request_for(lease: Lease, spider: Spider) -> Request:
    candidate = lease.candidate
    extras = candidate.extras or {}
    seed_host = host_of(candidate.url) if lease.on_seed_host else None
    if "request" in extras:
        request = unpack_request(extras["request"], spider)
        request.meta[STATE_KEY] = RequestState(RequestKind.SPIDER, lease, seed_host)
        return request
    state = RequestState(RequestKind.PAGE, lease, seed_host)
    meta = {STATE_KEY: state, "depth": candidate.depth, "verbatim_url": True}
    request = PageRequest.of(candidate.url, meta, priority=candidate.priority)
    # A page that is fetched again for its links needs a body, so the request is not conditional.
    if not lease.has_item and (validators := extras.get("validators")):
        dict.update(request.headers, {k.encode(): [v.encode()] for k, v in validators.items()})
    if candidate.parent and not candidate.no_referrer:
        http = runtime_of(spider.crawler).http
        if "Referer" not in http.headers.defaults_for(
            candidate.url, on_seed_host=lease.on_seed_host
        ):
            dict.update(request.headers, {b"Referer": [f"{origin_of(candidate.url)}/".encode()]})
    return request


def candidate_for(
    request: Request, parent: Lease | None, spider: Spider, is_ours: bool
) -> Candidate:
    """A request that was yielded, for the queue. `is_ours` says that the spider is one of ours.

    Raises ValueError or TypeError if it cannot be shared.
    """
    url = resolve(request.url)
    if not url:
        raise ValueError("it is not http or https")
    candidate = Candidate(url, priority=max(-(10**12), min(request.priority, 10**12)))
    if parent:
        is_reissued = parent.result.outcome is None and parent.result.status is None
        candidate.parent = digest(parent.candidate.url)
        if is_ours:  # other projects track depth with Scrapy's middleware
            candidate.depth = parent.candidate.depth + (not is_reissued)
        if is_reissued:  # by a downloader middleware, as a retry or a redirect
            parent.result.end(Outcome.REDIRECTED, "reissued")
    elif request.parent_id is None:
        candidate.role = Role.SEED
    if request.dont_filter or request.meta.get("skip_dupefilter_once"):
        candidate.fingerprint = os.urandom(8)
    elif is_ours and request.method == "GET":
        candidate.fingerprint = fingerprint(url)
    else:
        scrapys = spider.crawler.request_fingerprinter.fingerprint(request)
        candidate.fingerprint = scrapys[:8].ljust(8)
    candidate.extras = {"request": pack_request(request, spider)}
    return candidate


def side_request(url: str, beside: Request, **meta: Any) -> Request:
    """A request that serves another, such as for its robots.txt, and has no lease of its own.

    Send it with `services.fetcher`. It needs a permit and keeps the address rules like any other.
    """
    state = RequestState(RequestKind.SIDE, seed_host=state_of(beside).seed_host)
    proxy = {"proxy": beside.meta["proxy"]} if "proxy" in beside.meta else {}
    return Request(url, meta={STATE_KEY: state, "verbatim_url": True, **proxy, **meta})


def page_of(request: Request, response: Response) -> Page:
    """The parsed response. It is cached, so that all components share one parse."""
    parsed = state_of(request).parsed
    if parsed is None or parsed[0] is not response.body:
        assert isinstance(response, TextResponse)
        parsed = state_of(request).parsed = response.body, _parse(response)
    return parsed[1]


def _parse(response: TextResponse) -> Page:
    if isinstance(response, DocumentResponse):
        return DocumentPage(response.url, response.text, response.info)
    headers = response.headers
    kind, _ = type_and_charset(header_of(headers, b"content-type"))
    refresh = values_of(headers, b"refresh")
    return Page(
        response.url,
        response.text,
        response.encoding,
        is_xml=kind.endswith(b"xml"),
        refresh_header=location_text(refresh[-1]) if refresh else "",
    )


def redirect_target(response: Response) -> str | None:
    """The http(s) URL that the Location header names, if it names one."""
    location = response.headers.get(b"Location")
    if not location:
        return None
    href = location_text(location)
    # A browser keeps the fragment, unless the header gives one.
    return resolve(href if "#" in href else href + route_of(response.url), response.url)


def response_from(reply: Reply, *, is_page: bool, may_be_other: bool = False) -> Response:
    """With `may_be_other`, a page's reply that is not HTML gives a plain Response."""
    headers, url, body = IndexedHeaders.of(reply.headers), reply.url, reply.body
    media_type, charset = type_and_charset(header_of(headers, b"content-type"))
    has_content = reply.status < 300 and reply.status not in (204, 205)
    kind: Any = Response
    if not (may_be_other and has_content) or content_types.is_page(media_type, body):
        kind = PageResponse if is_page else responsetypes.from_args(headers, url, body=body)
    if kind is PageResponse:
        return PageResponse.of(url, reply.status, headers, body, charset)
    if issubclass(kind, TextResponse):  # Scrapy would read only one Content-Type
        encoding = codec_name(encoding_label(url, body, charset))
        response: Response = kind(url, reply.status, body=body, encoding=encoding)
    else:
        response = kind(url, reply.status, body=body)
    response.headers = headers
    return response


def reply_from(response: Response) -> Reply:
    headers = [(name, value) for name, values in dict.items(response.headers) for value in values]
    body = response.original if isinstance(response, DocumentResponse) else response.body
    return Reply(response.url, response.status, headers, body)
