"""The two kinds of URL pattern that rules are about: templates and rewrites."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from dd_crawler.urls import canonical, origin_of

# What a session id looks like. A word followed by a number, as in `article1234`, is not one.
_TOKEN = re.compile(
    r"(?<![A-Za-z\d])(?=[A-Za-z\d]{8})(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{12,}"
    r"|(?!\d{1,7}(?![A-Za-z\d]))(?:[\da-f]{8,11}|(?![A-Za-z]+\d+\b)(?=[A-Za-z]*\d)[A-Za-z\d]{8,})"
    r"|[A-Za-z\d]{24,})(?![A-Za-z\d])"
)
_PAGING = re.compile(r"p|pg|page|paged|start|offset|from|skip", re.IGNORECASE)
_PAGED = re.compile(rf"[?&/](?:{_PAGING.pattern})[-_=/]?\d", re.IGNORECASE)
_SORTING = re.compile(r"o|dir|direction|(?:sort|order)\w{0,10}", re.IGNORECASE)
_SORTED = re.compile(rf"[?&](?:{_SORTING.pattern})=", re.IGNORECASE)
_SCRIPT = re.compile(r"\.(?:php\d?|aspx?|jsp|cgi|pl|do|cfm)$", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_MOST_PARTS = 16
_MOST_DIFFERENCES = 3

# The origin, number of path segments and parameter names that its URLs share; then the position
# and value of one part that they share too, or -1.
Template = tuple[str, int, str]


def without_tokens(text: str) -> str:
    return _TOKEN.sub("*", text)


def is_paged(url: str) -> bool:
    return bool(_PAGED.search(url))


def is_sorted(url: str) -> bool:
    return "?" in url and bool(_SORTED.search(url))


class Url(NamedTuple):
    """A URL's parts, in their canonical spelling."""

    origin: str
    segments: tuple[str, ...]
    pairs: tuple[str, ...]  # each `name=value`, sorted

    @classmethod
    def parse(cls, url: str) -> Self:
        origin = origin_of(url)
        path, _, query = canonical(url)[len(origin) + 1 :].partition("?")
        return cls(origin, tuple(path.split("/")), tuple(query.split("&")) if query else ())

    def __str__(self) -> str:
        query = f"?{'&'.join(self.pairs)}" if self.pairs else ""
        return f"{self.origin}/{'/'.join(self.segments)}{query}"

    @property
    def parts(self) -> tuple[str, ...]:
        return self.segments + self.pairs

    def templates(self) -> list[Template]:
        shape = " ".join((self.origin, str(len(self.segments)), *map(_name, self.pairs)))
        if len(self.parts) > _MOST_PARTS:
            return []
        return [(shape, -1, ""), *((shape, *fixed) for fixed in enumerate(self.parts))]

    def unsorted(self) -> Self:
        return self._replace(pairs=tuple(p for p in self.pairs if not _SORTING.fullmatch(_name(p))))

    def section(self) -> str:
        """Pages in one section are taken to give a parameter the same meaning."""
        *folders, last = self.segments
        folder = _NUMBER.sub("0", without_tokens("/".join(folders)))
        return f"{self.origin}/{folder}/{last if _SCRIPT.search(last) else '*'}"


def _name(pair: str) -> str:
    return pair.partition("=")[0]


class Rewrite(NamedTuple):
    """A change to a URL that may leave its page the same."""

    kind: str  # origin, token, segment or parameter
    scope: str  # an origin; for a parameter, a section
    name: str  # the other origin, the token's position, or the segment or parameter to drop

    @property
    def is_sorting(self) -> bool:
        return self.kind == "parameter" and bool(_SORTING.fullmatch(self.name))

    def apply(self, url: Url) -> Url:
        if self.kind == "origin":
            return url._replace(origin=self.name)
        if self.kind == "parameter":
            return url._replace(pairs=tuple(p for p in url.pairs if _name(p) != self.name))
        segments = list(url.segments)
        if self.kind == "token":
            segments[int(self.name)] = without_tokens(segments[int(self.name)])
        else:
            segments.remove(self.name)
        return url._replace(segments=tuple(segments) or ("",))

    def value_in(self, url: Url) -> str:
        """A parameter may mean nothing with one value, and something with another."""
        is_parameter = self.kind == "parameter"
        return "&".join(p for p in url.pairs if is_parameter and _name(p) == self.name)


def local_rewrites(url: Url) -> Iterator[Rewrite]:
    """Those that could be applied to this URL and keep its origin."""
    for position, segment in enumerate(url.segments):
        if _TOKEN.search(segment):
            yield Rewrite("token", url.origin, str(position))
    for segment in dict.fromkeys(url.segments) if url.segments != ("",) else ():
        yield Rewrite("segment", url.origin, segment)
    if url.pairs:
        section = url.section()
        # A short list repeats its first page for any page number, and a long one does not.
        names = (name for name in map(_name, url.pairs) if not _PAGING.fullmatch(name))
        yield from (Rewrite("parameter", section, name) for name in dict.fromkeys(names))


def spellings(url: Url) -> list[str]:
    """Without its last segment, `/a/index.html` is `/a/`, and `/a/print` is `/a`."""
    return [str(url), str(url._replace(segments=(*url.segments, "")))]


def rewrites_between(copy: Url, original: Url) -> list[tuple[Rewrite, Url]]:
    """The rewrites that explain why two URLs have one page, each with the URL that it changes."""
    if copy.origin != original.origin:
        is_twin = copy.parts == original.parts
        return [(Rewrite("origin", copy.origin, original.origin), copy)] if is_twin else []
    found = [] if copy.segments == original.segments else _path_rewrites(copy, original)
    if copy.segments != original.segments and not found:
        return []
    for name in sorted({_name(pair) for pair in set(copy.pairs) ^ set(original.pairs)}):
        rewrite = Rewrite("parameter", copy.section(), name)
        found.append((rewrite, copy if rewrite.value_in(copy) else original))
    return found if len(found) <= _MOST_DIFFERENCES else []


def _path_rewrites(copy: Url, original: Url) -> list[tuple[Rewrite, Url]]:
    if [*map(without_tokens, copy.segments)] == [*map(without_tokens, original.segments)]:
        pairs = enumerate(zip(copy.segments, original.segments, strict=True))
        return [(Rewrite("token", copy.origin, str(n)), copy) for n, (a, b) in pairs if a != b]
    for longer, shorter in ((copy, original), (original, copy)):
        for segment in longer.segments[:_MOST_PARTS]:
            rewrite = Rewrite("segment", longer.origin, segment)
            rest = rewrite.apply(longer).segments
            if shorter.segments == rest or (segment and shorter.segments == (*rest, "")):
                return [(rewrite, longer)]
    return []
