"""Whether a page has a script that could add to it. Reading scripts is far cheaper than a browser.

In doubt a script counts. Only a render shows whether it does add anything.
"""

import re
from functools import lru_cache

from cachetools import LRUCache
from scrapy import Request
from turbohtml import Element
from xxhash import xxh3_64_hexdigest

from dd_crawler.actions.urls import is_action_url
from dd_crawler.browser.detection import scripts_of
from dd_crawler.extract.page import Page
from dd_crawler.once import local_lock
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import host_of, site_of
from dd_crawler.worker.requests import side_request
from dd_crawler.worker.services import Services

_WRITES = re.compile(
    r"document\.write|(?:inner|outer)(?:HTML|Text)|textContent|insertAdjacent|setHTML|attachShadow"
    r"|create(?:Element|TextNode)|cloneNode|customElements|\bimport\b|\beval\(|\bnew Vue\b"
    r"|(?<!location)\.href\s*=[^=]|(?:setAttribute|attr)\(\s*.(?:href|src)\b"
    r"|\.(?:append|prepend|before|after|insert|replace(?=With|Child)|render|mount|getScript)\w*\("
    r"|\.(?:html|text|load)\([^)]"
)
# These add nothing of their own accord, or only restyle what is there.
_LIBRARY = re.compile(
    r"/(?:jquery(?:[.-](?:ui|migrate))?|underscore|lodash|bootstrap|popper|modernizr|html5shiv"
    r"|polyfills?|highlight|prism|mathjax|katex)(?:[.-](?:min|slim|bundle|\d+))*\.js(?:\?|$)",
    re.IGNORECASE,
)
_ANALYTICS = re.compile(
    r"google-analytics\.com|googletagmanager\.com|(?:matomo|piwik)\.js|plausible\.io"
    r"|cloudflareinsights\.com|hotjar\.com|mc\.yandex\.ru|hm\.baidu\.com"
)
_LONGEST_SNIPPET = 1000  # characters of the inline code that loads an analytics script
_LITERAL = re.compile(r""""[^"\n]*"|'[^'\n]*'|\d+""")
_LARGEST_FILE = 200_000  # bytes; a larger one is an application's bundle
_MOST_FILES = 20  # read from one host
_KEPT = 20_000
_outlines: LRUCache[str, str] = LRUCache(4096)  # a site's pages repeat their inline scripts


class ScriptReader:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._writes: LRUCache[str, bool] = LRUCache(_KEPT)  # by URL
        self._files_read: LRUCache[str, int] = LRUCache(_KEPT)  # by host

    async def may_add_to(self, page: Page, request: Request) -> bool:
        files = []
        for node in scripts_of(page):
            if source := node.attr("src"):
                files.append(page.resolve(source))
            elif _outline(node.text):
                return True
        for url in filter(None, files):
            if not _is_harmless(url) and await self._file_writes(url, request):
                return True
        return False

    async def _file_writes(self, url: str, page: Request) -> bool:
        host = host_of(url)
        if host != host_of(page.url) or is_action_url(url):  # it is not ours to ask for
            return True
        async with local_lock(self, url):
            if (writes := self._writes.get(url)) is None:
                count = self._files_read[host] = self._files_read.get(host, 0) + 1
                writes = self._writes[url] = count > _MOST_FILES or await self._read(url, page)
        return writes

    async def _read(self, url: str, page: Request) -> bool:
        try:
            response = await self._services.fetcher.send(
                side_request(url, page, download_maxsize=_LARGEST_FILE)
            )
        except FetchError as error:  # what the rules refuse here, they would refuse to a browser
            return error.outcome is not Outcome.SKIPPED or error.reason == "too_large"
        if response.status in (404, 410):
            return False
        return response.status != 200 or _code_writes(response.body.decode("latin-1"))


def scripts_id(page: Page) -> str:
    """The same for pages whose scripts differ only in their data and their query strings."""
    return xxh3_64_hexdigest("\n".join(sorted({_name(page, s) for s in scripts_of(page)})).encode())


def application_key(shell: Page) -> str:
    """It is set in the key-value store once a shell with these scripts has built a page."""
    return f"app:{site_of(shell.url)}:{scripts_id(shell)}"


def _name(page: Page, script: Element) -> str:
    if source := script.attr("src"):
        return (page.resolve(source) or "").partition("?")[0]
    return _outline(script.text)


@lru_cache(maxsize=1024)
def _is_harmless(url: str) -> bool:
    return bool(_LIBRARY.search(url) or _ANALYTICS.search(url))


def _outline(code: str) -> str:
    """A hash of inline code without its data, or "" if it writes nothing."""
    key = xxh3_64_hexdigest(code.encode())
    if (outline := _outlines.get(key)) is None:
        bare = _LITERAL.sub("", code) if _code_writes(code) else ""
        outline = _outlines[key] = bare and xxh3_64_hexdigest(bare.encode())
    return outline


def _code_writes(code: str) -> bool:
    is_analytics = len(code) < _LONGEST_SNIPPET and _ANALYTICS.search(code)
    return not is_analytics and bool(_WRITES.search(code))
