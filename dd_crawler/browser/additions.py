"""What a page's scripts have added to it: links and words, and which of them are a menu's."""

import re

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.rendering import Rendered
from dd_crawler.extract.nodes import text_of
from dd_crawler.extract.page import Page
from dd_crawler.urls import site_of
from dd_crawler.worker.requests import page_of

_MOST_SEARCHED = 3 * 10**8  # characters, for the words of one sample
_WORD = re.compile(r"\S*[^\W\d]\S*")  # a bare number is a clock or a counter
_MENU_NAMES = "[id*=nav i], [class*=nav i], [id*=menu i], [class*=menu i], [id*=sidebar i]"
_MENU_LINKS = f":is(nav, [role=navigation], :is(div, ul, ol, aside):is({_MENU_NAMES})) a"


def added_by_scripts(
    request: Request, response: Response, page: Page, rendered: Rendered
) -> set[str]:
    """The browser's download may differ from ours with no script at work, as by a trail of the
    pages visited or a random teaser."""
    after = page_of(request, rendered.response)
    added = additions(page, after)
    if added and isinstance(response, TextResponse):
        source = Page(page.url, rendered.source.decode(response.encoding, "replace"))
        added &= additions(source, after)
    return added


def additions(before: Page, after: Page) -> set[str]:
    """The links and words that only the rendered page has."""
    words = set(_WORD.findall(after.text)).difference(before.text.split())
    if len(words) * len(before.text) < _MOST_SEARCHED:
        # Tags end words, so a script that colours code makes new words of the same letters.
        letters = before.text.replace(" ", "")
        words = {word for word in words if word not in letters}
    return words | (_links(after) - _links(before))


def menus_of(page: Page) -> set[str]:
    """The targets and the words of the links in its menus."""
    anchors = page.tree.select(_MENU_LINKS)
    targets = (page.resolve(node.attr("href") or "") for node in anchors)
    return {*filter(None, targets), *" ".join(map(text_of, anchors)).split()}


def is_link(addition: str) -> bool:
    return addition.startswith(("http://", "https://"))


def _links(page: Page) -> set[str]:
    # A share button links to one address of another site, with the page in the query.
    site = site_of(page.url)
    return {url if site_of(url) == site else url.partition("?")[0] for url in page.links}
