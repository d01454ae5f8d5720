"""What a robots.txt says to one agent, by RFC 9309."""

import codecs
import math
import re
from dataclasses import dataclass
from urllib.parse import quote

# The letters that may be compared for one URL: some hundredths of a second at worst.
_BUDGET = 100_000_000
_COST_OF_A_SEARCH = 2000
# These mean the same with or without an escape. `/?&=+;` do not, and are left as they are.
_PLAIN = re.compile(r"[A-Za-z0-9._~:@!(),-]")
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~:@!(),/?&=+;-]")
# The RFC's tokens have no digits, but some agents' names do.
_PRODUCT_TOKEN = re.compile(r"(\*(?!\S)|[a-z_-]*)[a-z0-9_-]*")
# Common misspellings are read, and so is a line with no colon.
_LINE = re.compile(
    r"[ \t]*(?:(?P<agent>user[-_ ]?agents?)|(?P<allow>allow)"
    r"|(?P<disallow>di(?:s{1,2}a|as?a?)ll?[oa]w)"
    r"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site-?maps?))(?=[ \t]*:|[ \t])",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class _Rule:
    allows: bool
    length: int  # the longest rule that matches decides
    start: str
    parts: tuple[str, ...]  # each comes after a `*`
    is_anchored: bool

    def matches(self, path: str) -> bool:
        """Given that the path has its start. The first place for a part is always the best."""
        position, parts = len(self.start), self.parts
        if self.is_anchored and not parts:
            return position == len(path)
        for part in parts[:-1] if self.is_anchored else parts:
            if (position := path.find(part, position)) < 0:
                return False
            position += len(part)
        return not self.is_anchored or path.endswith(parts[-1], position)


class RobotsRules:
    def __init__(self, body: bytes, agent: str) -> None:
        self.sitemaps: list[str] = []
        self.crawl_delay = 0.0
        self._by_start: dict[str, list[_Rule]] = {}
        for key, value in self._lines_for(body, _names(agent)[-1]):
            if key == "delay":
                self.crawl_delay = max(self.crawl_delay, _seconds(value))
            elif value:
                rule = _rule(value, allows=key == "allow")
                self._by_start.setdefault(rule.start, []).append(rule)
        self._start_lengths = sorted(set(map(len, self._by_start)))

    def _lines_for(self, body: bytes, agent: str) -> list[tuple[str, str]]:
        """Those of all groups that name the agent, or else of all groups for `*`."""
        lines: dict[str, dict[tuple[str, str], None]] = {}
        group: set[str] = set()
        listed: set[str] = set()  # by the latest run of agent lines, which a Crawl-delay is for
        has_rules = has_delay = False
        for line in _text(body).replace("\r", "\n").split("\n"):
            if not (found := _LINE.match(line)):
                continue
            key = str(found.lastgroup)
            value = line[found.end() :].partition("#")[0].strip(" \t").removeprefix(":").strip()
            if key == "sitemap":
                self.sitemaps += [value.encode(errors="replace").decode()] if value else []
            elif key == "agent":
                if has_rules:  # only a rule ends a group's list of agents
                    group = set()
                if has_rules or has_delay:
                    listed = set()
                has_rules = has_delay = False
                for name in {agent, "*"}.intersection(_names(value)) - {""}:
                    group.add(name)
                    listed.add(name)
                    lines.setdefault(name, {})
            else:
                has_delay = key == "delay"
                has_rules |= not has_delay
                for name in listed if has_delay else group:
                    lines[name][key, value] = None
        return list(lines.get(agent, lines.get("*", {})))

    def allows(self, url: str) -> bool:
        """A URL that would take too long to judge is forbidden, unless a longer rule allows it."""
        if not self._by_start:
            return True
        path = _respell(url[url.index("/", 8) :].partition("#")[0])
        if path == "/robots.txt":
            return True
        spellings = {path, _escape_query(path)} if "?" in path else (path,)
        return max(map(self._best_match, spellings))[1]

    def _best_match(self, path: str) -> tuple[int, bool]:
        """The length of the rule that decides, and whether it allows."""
        best, budget = (-1, True), _BUDGET
        for length in self._start_lengths:
            if length > len(path):
                break
            for rule in self._by_start.get(path[:length], ()):
                if (rule.length, rule.allows) <= best:
                    continue
                budget -= len(rule.parts) * _COST_OF_A_SEARCH + (rule.length - length) * len(path)
                is_unread = budget < 0 and rule.parts
                if (not rule.allows) if is_unread else rule.matches(path):
                    best = rule.length, rule.allows
        return best


def _text(body: bytes) -> str:
    """Bytes that are not UTF-8 are kept, so that they match their escapes in a URL."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if body.startswith("\ufeff".encode(encoding)) or _is_ascii_in(encoding, body[:8]):
            return body.decode(encoding, "replace").removeprefix("\ufeff")
    for length in (3, 2, 1):  # a byte order mark may have lost its end
        body = body.removeprefix(codecs.BOM_UTF8[:length])
    return body.decode(errors="surrogateescape")


def _is_ascii_in(encoding: str, start: bytes) -> bool:
    text = start.decode(encoding, "replace")
    return text.isascii() and "\0" not in text


def _names(agent: str) -> tuple[str, str]:
    """Up to its first digit, and whole. `Name/1.0` and `Name (+url)` are both `name`."""
    found = _PRODUCT_TOKEN.match(agent.lower())
    assert found
    return found[1], found[0]


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return 0
    return seconds if math.isfinite(seconds) else 0


def _rule(pattern: str, *, allows: bool) -> _Rule:
    is_anchored = pattern.endswith("$")
    start, *parts = map(_respell, _escape_query(pattern.removesuffix("$")).split("*"))
    length = len(start) + sum(map(len, parts)) + len(parts) + is_anchored
    kept = [part for part in parts if part]
    return _Rule(allows, length, start, tuple(kept), is_anchored and parts[-1:] != [""])


def _escape_query(path: str) -> str:
    """In a query, a slash and its escape are the same."""
    before, mark, query = path.partition("?")
    return before + mark + query.replace("/", "%2F")


def _respell(path: str) -> str:
    """One spelling for rules and URLs, in which a literal `*` or `$` is escaped."""
    return _TO_RESPELL.sub(_respell_one, path)


def _respell_one(found: re.Match[str]) -> str:
    if len(found[0]) == 1:
        return quote(found[0], safe="", errors="surrogateescape")
    letter = chr(int(found[0][1:], 16))
    return letter if _PLAIN.match(letter) else found[0].upper()
