"""The images that a page shows and the documents that it links to."""

import re
from collections.abc import Iterator

from dd_crawler.extract.page import Page

# A URL may have commas in it, so only one at its end or after its size starts the next.
_SOURCE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,|\s+([\d.]+)[wx]|\s|$)")


def images(page: Page) -> Iterator[str]:
    """One URL for each `img`. A lazy image's `src` is a stand-in, so `data-src` goes first."""
    for node in page.tree.tags("img"):
        given = node.attributes
        largest = _largest(given.get("srcset") or given.get("data-srcset") or "")
        for source in (given.get("data-src"), given.get("src"), largest):
            if source and (url := page.resolve(source)) and url != page.url:
                yield url
                break


def _largest(srcset: str) -> str:
    sizes: dict[str, str] = dict(_SOURCE.findall(srcset))
    return max(sizes, key=lambda url: _number(sizes[url]), default="")


def _number(size: str) -> float:
    try:
        return float(size)
    except ValueError:
        return 1


def documents(page: Page, endings: tuple[str, ...]) -> list[str]:
    return [url for url in page.links if _path(url).lower().endswith(endings)]


def _path(url: str) -> str:
    return url.partition("?")[0].split("/", 3)[3]
