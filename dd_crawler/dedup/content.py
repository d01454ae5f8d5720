"""What a fetched page holds: whether it is junk, and what its copies would share with it."""

import re

from xxhash import xxh3_64_digest

from dd_crawler.dedup.url_patterns import without_tokens
from dd_crawler.extract.junk import is_soft_404, says_not_found
from dd_crawler.extract.media import shown_media
from dd_crawler.extract.nodes import parse_html
from dd_crawler.extract.page import Page

_EDGE = 400  # characters at each end of the text, where a template puts its stamps
_STAMP = re.compile(
    r"\b(?:(?:generated|rendered|served|loaded|executed|processed) in"
    r"|(?:generated|rendered|served|cached|retrieved) (?:at|on)|(?:load|server|current|execution"
    r"|generation|render|processing) time|request(?: id)?|session(?: id)?|visitors?(?: number)?"
    r"|hits|views)\b[:# ]*[\d*][\d*.,:/tz+ -]*"
    r"|\b\d[\d.,]{0,15} (?:quer(?:y|ies)|views|visitors|hits|users online)\b"
    r"|\b(?:\d{4}-\d\d-\d\d[t ])\d\d:\d\d:\d\d[.,]\d+|\b\d+[.,]\d{3,} ?(?:m?s|sec)",
    re.IGNORECASE,
)
_ORIGIN = re.compile(r"^(?:https?:)?//(?:www\.)?([^/:\n]*)[^/\n]*", re.MULTILINE)
# Other parameters often only carry state from page to page.
_UNNUMBERED = re.compile(
    r"[?&](?:\w{0,20}(?:sid|sess)\w{0,20}=[^&\n]*|(?!(?:\w+=\d{1,7}|(?:\w*id|file|name|title|doc)=[^&\n]*)(?:&|$))[^&\n]*)",
    re.MULTILINE | re.IGNORECASE,
)
_PLACE_IN_A_PAGE = re.compile(r"#(?![/!]).*")  # a fragment that is no route
_SHORTEST_HINTED = 200
_LONGEST_LABEL = 2


def signature(site: str, page: Page) -> bytes:
    """The same for pages with the same text, media and links, but for stamps and session ids."""
    text = page.text
    if len(text) > 2 * _EDGE:
        # Stamps differ in length, so the ends are cut a number of words in.
        *start, rest = text.split(" ", _EDGE // 8)
        middle, *end = rest.rsplit(" ", _EDGE // 8)
        text = " ".join((_without_stamps(" ".join(start)), middle, _without_stamps(" ".join(end))))
    else:
        text = _without_stamps(text)
    given = "\n".join([node.attr("href") or "" for node in page.tree.select("a")])
    hrefs = "\n".join(dict.fromkeys(_PLACE_IN_A_PAGE.sub("", given).split("\n")))
    links = without_tokens(_UNNUMBERED.sub("", hrefs).replace("&", "?"))
    targets = _ORIGIN.sub(
        lambda origin: "" if origin[1].endswith(site) else origin[0],
        "\n".join((links, *shown_media(page))),
    )
    return xxh3_64_digest(f"text {site} {text}\n{targets}".encode(errors="replace"))


def listed_by(page: Page) -> set[int]:
    """Hashes of what a listing shows, in no order. The shortest words only number its columns."""
    words = (word for word in _without_stamps(page.text).split() if len(word) > _LONGEST_LABEL)
    paths = (without_tokens(link.partition("?")[0]) for link in page.links)
    return {*map(hash, words), *map(hash, paths), *map(hash, shown_media(page))}


def _without_stamps(text: str) -> str:
    return _STAMP.sub("", text)


def canonical_of(page: Page) -> str | None:
    node = page.tree.select_one("link[rel~=canonical i][href]")
    return page.resolve(node.attr("href") or "") if node else None


def is_hinted_copy(page: Page, other: Page) -> bool:
    """With `rel=canonical` as a hint, the menus and sidebars may differ, but not the content."""
    hint = canonical_of(page)
    if not hint or hint != (canonical_of(other) or other.url):
        return False
    ours, theirs = _main_content(page), _main_content(other)
    is_same = ours == theirs and len(ours[1]) >= _SHORTEST_HINTED
    return is_same and _amounts(page) == _amounts(other) and shown_media(page) == shown_media(other)


def _amounts(page: Page) -> list[str]:
    """A price or a part number may be in a box that the extractor takes for a sidebar."""
    return re.findall(r"\d+", _without_stamps(page.text))


def is_error_page(page: Page, *, may_read_text: bool) -> bool:
    """Whether it is a soft 404. The extractor is slow, so it runs only if a headline says so."""
    heading = page.tree.select_one("h1")
    lines = {page.title, heading.text.strip() if heading else page.title}
    is_suspect = any(map(says_not_found, lines)) or (
        may_read_text and says_not_found(page.text[len(page.title) :].strip())
    )
    return is_suspect and is_soft_404(page.title, *_main_content(page))


def _main_content(page: Page) -> tuple[str, str]:
    """The heading and the text."""
    from dd_crawler.extract.content.main import PageBlocks  # slow to load, and seldom needed

    blocks = PageBlocks(parse_html(page.html))
    return blocks.heading, blocks.main_content().text
