"""The images that a page shows and the documents that it links to."""

import mimetypes
import re
from collections.abc import Iterator
from email.message import Message

from dd_crawler.extract.page import Page

# A URL may have commas in it, so only one at its end or after its size starts the next.
_SRCSET_ENTRY = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,|\s+([\d.]+)[wx]|\s|$)")
_MEDIA_ELEMENTS = (
    "img, video, audio, source, iframe, embed, object, [data-video-id], [videoid], "
    "meta[property='og:video']"
)
_SOURCE_ATTRIBUTES = (
    "src",
    "data-src",
    "srcset",
    "poster",
    "data",
    "data-video-id",
    "videoid",
    "content",
)
_MEDIA_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|avif|svg|mp[34]|m4[av]|webm|og[gv]|wav|flac|pdf)$", re.IGNORECASE
)
_NAMING_PARAMETER = re.compile(
    r"(?:v|n|(?:video|clip|image|img|photo|media|file|track)?_?id|video|clip|image|img|photo|media"
    r"|file|src|name|date)=|url=.*\.(?:jpe?g|png|webp)",
    re.IGNORECASE,
)


def images(page: Page) -> Iterator[str]:
    """One URL for each `img`. A lazy image's `src` is a placeholder, so `data-src` goes first."""
    for node in page.tree.select("img"):
        largest = _largest(node.attr("srcset") or node.attr("data-srcset") or "")
        for source in (node.attr("data-src"), node.attr("src"), largest):
            if source and (url := page.resolve(source)) and url != page.url:
                yield url
                break


def _largest(srcset: str) -> str:
    sizes: dict[str, str] = dict(_SRCSET_ENTRY.findall(srcset))
    return max(sizes, key=lambda url: _number(sizes[url]), default="")


def _number(size: str) -> float:
    try:
        return float(size)
    except ValueError:
        return 1


def has_ending(url: str, endings: tuple[str, ...]) -> bool:
    return url.partition("?")[0].split("/", 3)[3].lower().endswith(endings)


def is_served_as(endings: tuple[str, ...], content_type: str, disposition: str) -> bool:
    """Whether these headers give a file one of the endings, by its type or by its name."""
    headers = Message()
    headers["Content-Type"], headers["Content-Disposition"] = content_type, disposition
    kind = headers.get_content_type()
    by_type = mimetypes.guess_all_extensions(kind) if kind != "application/octet-stream" else []
    return any(name.lower().endswith(endings) for name in (*by_type, headers.get_filename("")))


def shown_media(page: Page) -> list[str]:
    """The sources of a page's images, players and frames, and the files that it links to.

    They are not resolved. Query parameters that do not choose the file are removed.
    """
    sources = []
    for node in page.tree.select(_MEDIA_ELEMENTS):
        if node.attr("width") not in ("0", "1"):  # which would be a tracking pixel
            sources += [source for name in _SOURCE_ATTRIBUTES if (source := node.attr(name))]
    linked = [node.attr("href") or "" for node in page.tree.select("a")]
    files = (href for href in linked if "." in href[-5:] and _MEDIA_FILE.search(href[-5:]))
    return [*map(_without_noise, sources), *files]


def _without_noise(source: str) -> str:
    path, _, query = source.partition("?")
    if _MEDIA_FILE.search(path):
        return path
    return "&".join([path, *filter(_NAMING_PARAMETER.match, query.split("&"))])
