"""Finds out, by rendering a few of them, whether scripts add to pages that look complete.

Once scripts have added something new to a page of a template, all its pages are rendered, earlier
ones too.
"""

import logging
import re
import sys
import time
from urllib.parse import urlsplit

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response
from xxhash import xxh3_64_hexdigest

from dd_crawler.browser.additions import added_by_scripts, is_link, menus_of
from dd_crawler.browser.escalator import Escalator
from dd_crawler.browser.rendering import Rendered
from dd_crawler.browser.scripts import Scripts
from dd_crawler.browser.templates import Family, Template
from dd_crawler.browser.unrendered import mark_unrendered
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_noindex
from dd_crawler.records import FetchError, Lease
from dd_crawler.urls import digest
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.request_state import lease_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
_MOST_TEMPLATES = 10  # of one site; its further ones count as one
_MOST_KEPT = 1000  # skipped pages of one template that can be queued again; each takes Redis memory
_SITES = 5000
_FAMILIES = 10_000
_ASK_EVERY = 1  # seconds
_PREFIX = "sampled "  # of a template's name, which is its key in the store and its requeue list
_EMPTY = ":is(div, section, nav, ul, ol, aside, tbody, p, span):empty"
_DIGITS = re.compile(r"\d+")


class Sampler:
    def __init__(self, services: Services, escalator: Escalator) -> None:
        self._services = services
        self._escalator = escalator
        self._sites: LRUCache[str, dict[str, Template]] = LRUCache(_SITES)
        self._families: LRUCache[str, Family] = LRUCache(_FAMILIES)
        self._to_check: set[str] = set()  # templates that may have pages to queue again

    async def complete(self, request: Request, response: Response, scripts: Scripts) -> Response:
        """The rendered page if its scripts add to it, and else the response as it is."""
        page, lease = page_of(request, response), lease_of(request)
        if is_noindex(page) and is_nofollow(self._services, request, response):
            return response  # as a wiki's tools: neither its text nor its links are wanted
        placeholders = _placeholders(page)
        template = self._template_of(lease.site, page, f"{scripts.id} {placeholders}")
        family = self._family_of(lease.site, scripts, placeholders)
        if not template.needs_rendering and await self._is_announced(template, family):
            template.needs_rendering = True
        if template.is_undecided(family):
            async with template.lock:  # pages wait for the result of the first samples
                if family.is_undecided:
                    async with family.lock:  # and so do those of its other templates
                        if family.is_undecided and template.is_undecided(family):
                            return await self._sample(template, family, request, response)
                if template.is_undecided(family):
                    return await self._sample(template, family, request, response)
        if not template.needs_rendering:
            return await self._sample(template, family, request, response)
        try:
            rendered = await self._escalator.render_page(request)
        except FetchError as error:
            if error.retry and self._escalator.may_retry(request):
                raise
            await mark_unrendered(self._services, lease, error.reason)
            return response
        added = added_by_scripts(request, response, page, rendered)
        return await self._use(request, page, rendered) if added else response

    async def _is_announced(self, template: Template, family: Family) -> bool:
        """By another worker. Pages that are skipped in the meantime are queued again."""
        if not template.is_due(family) and time.monotonic() - template.asked_at < _ASK_EVERY:
            return False
        template.asked_at = time.monotonic()
        return bool(await self._services.kv.get(template.name))

    def _template_of(self, site: str, page: Page, layout: str) -> Template:
        templates = self._sites.get(site) or self._sites.setdefault(site, {})
        folder = _DIGITS.sub("", "".join(urlsplit(page.url).path.split("/")[1:-1][:1]))
        key = f"{folder} {layout}"
        if key not in templates and len(templates) >= _MOST_TEMPLATES:
            key = ""
        if key not in templates:
            templates[key] = Template(name=_PREFIX + xxh3_64_hexdigest(f"{site} {key}".encode()))
        return templates[key]

    def _family_of(self, site: str, scripts: Scripts, placeholders: str) -> Family:
        key = xxh3_64_hexdigest(f"{scripts.digest or site + scripts.id} {placeholders}".encode())
        if not (family := self._families.get(key)):
            family = self._families[key] = Family(loads=not scripts.digest)
        return family

    async def _sample(
        self, template: Template, family: Family, request: Request, response: Response
    ) -> Response:
        page, lease = page_of(request, response), lease_of(request)
        template.pages += 1
        family.pages += 1
        if template.is_due(family):
            template.renders_left = max(0, template.renders_left - 1)
            family.begin_sample()
            try:
                rendered = await self._escalator.render_page(request)
            except FetchError as error:
                if error.retry and not lease.attempts and self._escalator.may_retry(request):
                    template.pages -= 1
                    raise
                # Nothing shows that the page lacks anything, so it has not failed.
                template.fruitless += 1
                lease.result.facts |= {"needs_browser": True, "render_error": error.reason}
            else:
                added = added_by_scripts(request, response, page, rendered)
                self._learn(template, family, added, page_of(request, rendered.response))
                if template.needs_rendering:
                    await self._announce(template, page)
                return await self._use(request, page, rendered) if added else response
        template.skipped += 1
        if template.skipped <= _MOST_KEPT:
            lease.result.requeue_lists.append(template.name)
        return response

    def _learn(self, template: Template, family: Family, added: set[str], after: Page) -> None:
        in_menus = added & menus_of(after) if added else set()
        links = list(filter(is_link, in_menus))
        if worker := self._services.worker:
            links = worker.intake.unknown(links, sys.maxsize)
        template.learn_of_menu(set(links))
        template.learn(added - in_menus)
        family.learn(added - in_menus)
        family.has_links |= any(map(is_link, added))

    async def _announce(self, template: Template, page: Page) -> None:
        await self._services.kv.put(template.name, b"1")
        self._to_check.add(template.name)
        if (lost := template.skipped - _MOST_KEPT) > 0:
            logger.warning(
                "Scripts add to pages like %s, and %d earlier ones stay unrendered: to have them "
                "all, crawl again with RENDER_URLS",
                *(page.url, lost),
            )

    async def _use(self, request: Request, page: Page, rendered: Rendered) -> Response:
        after, lease = page_of(request, rendered.response), lease_of(request)
        for url, node in page.links.items():  # a script may remove links, as endless scroll does
            after.links.setdefault(url, node)
        rendered.report(lease)
        # A page that has an item is read only for its links, unless that item was not rendered.
        key = f"rendered:{digest(lease.candidate.url).hex()}"
        if self._services.worker and (
            await self._services.kv.put_if_absent(key, b"1") or lease.lapses
        ):
            lease.has_item = False
        return rendered.response

    def note_ended(self, leases: list[Lease]) -> None:
        """A skipped page may reach its list after another page has had that list queued."""
        lists = (name for lease in leases for name in lease.result.requeue_lists)
        self._to_check.update(name for name in lists if name.startswith(_PREFIX))

    async def requeue_skipped(self) -> bool:
        worker, queued = self._services.worker, 0
        while worker and self._to_check:
            if await self._services.kv.get(name := self._to_check.pop()):
                queued += await worker.crawl.requeue(name, keep_items=True)
        return queued > 0


def _placeholders(page: Page) -> str:
    """The ids and data attributes of the empty elements, where scripts put what they add."""
    names = {
        _DIGITS.sub("", node.attr("id") or "") if name == "id" else name
        for node in page.tree.select(_EMPTY)
        for name in node.attrs
        if name.startswith("data-") or (name == "id" and node.tag != "span")
    }
    return " ".join(sorted(names))
