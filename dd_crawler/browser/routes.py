"""Pages of single-page applications: routes after `#`, and routes that come with status 404."""

import re
from dataclasses import dataclass

import orjson
from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response
from xxhash import xxh3_64_hexdigest

from dd_crawler.browser.detection import gained
from dd_crawler.browser.escalator import Escalator
from dd_crawler.browser.history import RECHECK_EVERY
from dd_crawler.browser.scripts import application_key
from dd_crawler.extract.media import shown_media
from dd_crawler.extract.page import Page
from dd_crawler.once import local_lock
from dd_crawler.records import FetchError
from dd_crawler.spiders.dead_routes import shows_its_parent
from dd_crawler.urls import fingerprint, route_of, without_route
from dd_crawler.worker.request_state import lease_of
from dd_crawler.worker.requests import page_of, redirect_target
from dd_crawler.worker.services import Services

_NOT_FOUND = re.compile(
    r"^\W*(?:(?:http|error|oops)\W+)*404\b|\b404 error|not (?:be )?found|no such page"
    r"|(?:can ?not|can.t|could ?n.t|could not) (?:be found|find)|page.{0,40}does ?n.?.t exist"
    r"|nicht gefunden|introuvable|non trouv|no encontrad|não encontrad|non trovat|niet gevonden"
    r"|не найден|見つかりません|页面不存在|找不到",
    re.IGNORECASE,
)
_NOTICE_TEXT = 200  # characters; a longer page that has those words is about them
_MISSES = 2  # 404s in a row that stay errors when rendered, before others are taken for errors
_KEPT = 20_000
_SAME_FOR = 86400  # seconds for which a page's content is remembered


@dataclass(slots=True)
class _ErrorShell:
    misses: int = 0
    skipped: int = 0


class Routes:
    def __init__(self, services: Services, escalator: Escalator) -> None:
        self._services = services
        self._escalator = escalator
        self._shells: LRUCache[str, _ErrorShell] = LRUCache(_KEPT)

    async def render_404(self, request: Request, response: Response, mode: str) -> Response:
        """Static hosts serve an application's shell as their error page. Gives what the
        application makes of the URL, or the 404 if it has no such page either."""
        page = page_of(request, response)
        if _headings_say_not_found(page, "h1"):
            return response
        name = application_key(page)
        async with local_lock(self, name):
            if not await self._services.kv.get(name):  # which is not known to be an application
                shell = self._shells.get(name) or self._shells.setdefault(name, _ErrorShell())
                shell.skipped += shell.misses >= _MISSES
                if shell.skipped % RECHECK_EVERY:
                    return response
                routed = await self._route(request, page, mode)
                if routed:
                    await self._services.kv.put(name, b"1")
                shell.misses += not routed
                return routed or response
        return await self._route(request, page, mode) or response

    async def _route(self, request: Request, shell: Page, mode: str) -> Response | None:
        try:
            rendered = await self._escalator.render_once(request, mode, renders_404=True)
        except FetchError as error:
            if error.retry and self._escalator.may_retry(request):
                raise
            return None
        response = rendered.response
        if target := redirect_target(response):
            # Some shells pass the path on to the front page. An error page only sends us there.
            path = without_route(request.url).partition("?")[0].rstrip("/").rpartition("/")[2]
            return response if path in target else None
        page = page_of(request, response)
        is_error = _headings_say_not_found(page, "title, h1, h2") or _is_not_found_notice(page)
        if response.status not in (200, 404) or is_error or not gained(shell, page):
            return None
        lease = lease_of(request)
        rendered.report(lease)
        lease.result.facts["http_status"] = 404
        return response.replace(status=200)

    async def check(self, request: Request, response: Response) -> Response:
        """For a route, or a page that has routes. The server answers 200 to them all, so this gives
        a 404 for one that the application lacks, and a redirect for another name of a page."""
        page = page_of(request, response)
        base = without_route(page.url)
        if route_of(page.url):
            if _is_not_found_notice(page):
                return response.replace(status=404)
        elif f"\n{base}#" not in "\n".join(("", *page.links)):
            return response
        if shows_its_parent(lease_of(request), page):
            return response  # spiders/dead_routes.py stores no item for it, and learns from it
        if self._services.worker and (first := await self._first_with_content(page)):
            # A target with no fragment would inherit this route.
            target = first if route_of(first) else f"{first}#"
            return Response(response.url, status=302, headers={"Location": target})
        return response

    async def _first_with_content(self, page: Page) -> str | None:
        """An earlier route of the application that showed the same, and had all of these links."""
        if article := _docsify_article(page):
            content, links = [article], set()
        else:
            body = _part(page, "article.markdown-section", "body")
            content = [body.text, *shown_media(body)]
            links = {fingerprint(url).hex() for url in page.links}
        digest = xxh3_64_hexdigest("\n".join((without_route(page.url), *content)).encode())
        key, kv = f"route:{digest}", self._services.kv
        if await kv.put_if_absent(key, orjson.dumps([page.url, *links]), _SAME_FOR):
            return None
        first: str
        first, *known = orjson.loads(await kv.get(key) or orjson.dumps([page.url]))
        is_same = fingerprint(first) == fingerprint(page.url)
        return None if is_same or links - {*known, fingerprint(first).hex()} else first


def _docsify_article(page: Page) -> str | None:
    """Its text, if long enough to know it by. Links and sidebar vary with the route's name."""
    node = page.tree.select_one("article.markdown-section")
    text = Page(page.url, node.html).text if node else ""
    return text if len(text) >= _NOTICE_TEXT else None


def _is_not_found_notice(page: Page) -> bool:
    text = _part(page, "article", "main", "body").text
    return len(text) < _NOTICE_TEXT and bool(_NOT_FOUND.search(text))


def _headings_say_not_found(page: Page, selector: str) -> bool:
    return any(_NOT_FOUND.search(node.text) for node in page.tree.select(selector))


def _part(page: Page, *selectors: str) -> Page:
    """The first of these elements of which the page has exactly one."""
    found = next((nodes for nodes in map(page.tree.select, selectors) if len(nodes) == 1), None)
    return Page(page.url, found[0].html) if found else page
