"""Whether a page has a script that could add to it. Reading scripts is far cheaper than a browser.

In doubt a script counts. Only a render shows whether it does add anything.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from cachetools import LRUCache
from scrapy import Request
from xxhash import xxh3_64_hexdigest

from dd_crawler.actions.urls import is_action_url
from dd_crawler.browser.detection import is_code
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
_LOADS = re.compile(
    r"\b(?:fetch|XMLHttpRequest|WebSocket|EventSource|Worker|axios|ajax|getJSON|getScript)\b"
    r"|\b(?:eval|Function|require)\(|\bimport\b(?!,)|\.(?:get|post|load)\(|\.cookie\b"
    r"|\bsrc[\"']?\s*[,:=]|document\.write"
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


class Code(NamedTuple):
    """What the text of one script shows."""

    writes: bool
    loads: bool  # data or more code, so that what it writes may come from anywhere
    digest: str
    outline: str  # the digest without its data, or "" if it writes nothing


_HARMLESS = Code(writes=False, loads=False, digest="", outline="")
_UNREAD = Code(writes=True, loads=True, digest="", outline="")
_known: LRUCache[str, Code] = LRUCache(4096)  # by digest: a site's pages repeat their scripts


class Scripts(NamedTuple):
    """A page's scripts, of which one at least can write to it."""

    id: str  # as `scripts_id`
    digest: str  # of all their code and data, or "" if they can load more


class ScriptReader:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._files: LRUCache[str, Code] = LRUCache(_KEPT)  # by URL
        self._files_read: LRUCache[str, int] = LRUCache(_KEPT)  # by host

    async def read(self, page: Page, request: Request) -> Scripts | None:
        """None if no script can add to the page."""
        files, inline, data = _split(page)
        codes = inline.copy()
        for url in files:
            codes.append(code := await self._file(url, request))
            if code.writes and code.loads:  # the other files cannot change the answer
                break
        if not any(code.writes for code in codes):
            return None
        name = _id(files, inline)
        if any(code.loads for code in codes):
            return Scripts(name, "")
        return Scripts(name, _digest("\n".join([code.digest for code in codes] + data)))

    async def _file(self, url: str, page: Request) -> Code:
        if _is_harmless(url):
            return _HARMLESS
        host = host_of(url)
        if host != host_of(page.url) or is_action_url(url):  # it is not ours to ask for
            return _UNREAD
        async with local_lock(self, url):
            if url not in self._files:
                count = self._files_read[host] = self._files_read.get(host, 0) + 1
                self._files[url] = _UNREAD if count > _MOST_FILES else await self._fetch(url, page)
            return self._files[url]

    async def _fetch(self, url: str, page: Request) -> Code:
        try:
            response = await self._services.fetcher.send(
                side_request(url, page, download_maxsize=_LARGEST_FILE)
            )
        except FetchError as error:  # what the rules refuse here, they would refuse to a browser
            is_refused = error.outcome is Outcome.SKIPPED and error.reason != "too_large"
            return _HARMLESS if is_refused else _UNREAD
        if response.status in (404, 410):
            return _HARMLESS
        return _read_code(response.body.decode("latin-1")) if response.status == 200 else _UNREAD


def scripts_id(page: Page) -> str:
    """The same for pages whose scripts differ only in their data and their query strings."""
    files, codes, _ = _split(page)
    return _id(files, codes)


def application_key(shell: Page) -> str:
    """It is set in the key-value store once a shell with these scripts has built a page."""
    return f"app:{site_of(shell.url)}:{scripts_id(shell)}"


def _split(page: Page) -> tuple[list[str], list[Code], list[str]]:
    """The URLs of the page's script files, its inline code, and its blocks of data."""
    files, codes, data = [], [], []
    for node in page.scripts:
        if not is_code(node):
            data.append(node.text)
        elif not (source := node.attr("src")):
            codes.append(_read_code(node.text))
        elif url := page.resolve(source):
            files.append(url)
    return files, codes, data


def _id(files: list[str], inline: list[Code]) -> str:
    names = {url.partition("?")[0] for url in files} | {code.outline for code in inline}
    return _digest("\n".join(sorted(names)))


@lru_cache(maxsize=1024)
def _is_harmless(url: str) -> bool:
    return bool(_LIBRARY.search(url) or _ANALYTICS.search(url))


def _read_code(text: str) -> Code:
    digest = _digest(text)
    if code := _known.get(digest):
        return code
    if len(text) < _LONGEST_SNIPPET and _ANALYTICS.search(text):
        code = _HARMLESS
    else:
        writes = bool(_WRITES.search(text))
        bare = _LITERAL.sub("", text) if writes else ""
        code = Code(writes, bool(_LOADS.search(text)), digest, bare and _digest(bare))
    _known[digest] = code
    return code


def _digest(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())
