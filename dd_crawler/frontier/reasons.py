"""The reasons for which a URL can be missing: what each means, and what lifts it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Loosens = Callable[[Any, Any], bool]  # from a setting's old value and its new one


def _raised(old: int, new: int) -> bool:
    return bool(old) and (new == 0 or new > old)


def _turned_off(old: object, new: object) -> bool:
    return bool(old) and not new


def _turned_on(old: object, new: object) -> bool:
    return _turned_off(new, old)


def _shortened(old: list[str], new: list[str]) -> bool:
    return not set(old) <= set(new)


def _extended(old: list[str], new: list[str]) -> bool:
    return _shortened(new, old)


def _widened(old: list[str], new: list[str]) -> bool:
    """For a list that allows everything when it is empty."""
    return bool(old) and (not new or _extended(old, new))


@dataclass(frozen=True)
class Reason:
    words: str  # follows a number of URLs
    # What to add to the crawl's command. Without it, `retry` is the way.
    flags: str = ""
    # When one of these settings is loosened, workers queue what was held.
    settings: Mapping[str, Loosens] = field(default_factory=dict)
    # It is out of the crawl's scope, so the crawl can be finished without it.
    is_rule: bool = False
    first: str = ""  # what to do before `retry`


def _limit(words: str, setting: str, value: str = "0") -> Reason:
    return Reason(words, f"-s {setting}={value}", {setting: _raised})


def _rule(words: str, flags: str, **settings: Loosens) -> Reason:
    return Reason(words, flags, settings, is_rule=True)


REASONS = {
    "failed": Reason("failed"),
    "auth_wall": Reason("behind a login", first="give an account with `dd-crawler login`"),
    "redis_full": Reason("held back as Redis was short of memory", first="raise its maxmemory"),
    "trap": _limit("taken for a trap, such as an endless calendar", "TRAP_PAGES"),
    "too_deep": Reason("beyond the depth limit", "-s DEPTH_LIMIT=0"),  # claim.lua queues these
    "site_full": _limit("beyond the limit of pages for a site", "MAX_PAGES_PER_SITE"),
    "too_many_sites": _limit("beyond the limit of sites", "QUEUE_MAX_DOMAINS"),
    "queue_full": Reason(
        "held back from a full queue",
        "-s QUEUE_MAX_URLS=0 -s QUEUE_MAX_URLS_PER_SITE=0",
        {"QUEUE_MAX_URLS": _raised, "QUEUE_MAX_URLS_PER_SITE": _raised},
    ),
    "too_many_links": _limit(
        "beyond the limit of links on a page", "MAX_LINKS_PER_PAGE", "1000000"
    ),
    "too_long": _limit("too long", "URLLENGTH_LIMIT", "100000"),
    "too_large": _limit("too large", "DOWNLOAD_MAXSIZE"),
    "pdf_too_long": _limit("with a PDF of too many pages", "PDF_MAX_PAGES"),
    "pdf_too_slow": _limit("with a PDF that took too long to read", "PDF_TIMEOUT", "600"),
    "pdf_broken": Reason("with a PDF that is damaged"),
    "pdf_encrypted": Reason("with a PDF that needs a password", is_rule=True),
    "pdf_no_text": Reason("with a PDF that has no text, such as a scan", is_rule=True),
    "repeated_path": _limit("with a path that repeats itself", "MAX_DUPLICATE_PATH_SEGMENTS"),
    "repeated_query": _limit("with a query that repeats itself", "MAX_DUPLICATE_QUERY_SEGMENTS"),
    "address_refused": Reason(
        "on a private address", "-s ALLOWED_NETWORKS=CIDR", {"ALLOWED_NETWORKS": _extended}
    ),
    "slow_pattern": Reason(
        "that a pattern took too long to judge",
        settings=dict.fromkeys(("ALLOW_URLS", "DENY_URLS", "ALLOW_ACTIONS"), _shortened),
        first="simplify the pattern",
    ),
    "onion_without_proxy": Reason("on onion sites", first="name a Tor proxy", is_rule=True),
    "offsite": _rule(
        "on other sites",
        "-s DOMAIN_LIMIT=0",
        DOMAIN_LIMIT=_turned_off,
        DOMAIN_LIMIT_SUBDOMAINS=_turned_on,
    ),
    "denied": _rule("matching a denied pattern", "-s DENY_URLS=[]", DENY_URLS=_shortened),
    "not_allowed": _rule("matching no allowed pattern", "-s ALLOW_URLS=[]", ALLOW_URLS=_widened),
    "ending": _rule(
        "with an omitted ending, as images have",
        "-s OMIT_ENDINGS=[] -s OMIT_ENDINGS_EXTRA=[]",
        OMIT_ENDINGS=_shortened,
        OMIT_ENDINGS_EXTRA=_shortened,
    ),
    "action": _rule(
        "taken for an action, such as editing or deleting",
        "-s ALLOW_ACTIONS=PATTERN",
        ALLOW_ACTIONS=_extended,
    ),
    "nofollow": _rule(
        "on pages marked nofollow", "-s ROBOTSTXT_OBEY=0", ROBOTSTXT_OBEY=_turned_off
    ),
    "robots_denied": _rule(
        "forbidden by robots.txt", "-s ROBOTSTXT_OBEY=0", ROBOTSTXT_OBEY=_turned_off
    ),
    "redirects_off": _rule(
        "behind a redirect", "-s REDIRECT_ENABLED=1", REDIRECT_ENABLED=_turned_on
    ),
    "not_a_page": _rule(
        "with a file that is not a page",
        "-s FILES_STORE=FOLDER",
        FILES_STORE=_turned_on,
        DOCUMENTS_ENABLED=_turned_on,
    ),
    "junk": _rule(
        "like others that gave only copies, noindex pages or 404s",
        "-s SKIP_JUNK=0",
        SKIP_JUNK=_turned_off,
    ),
    "banned": Reason("banned", first="lift the ban", is_rule=True),
    "irrelevant_site": _rule(  # focus/discovery.py queues these
        "on sites that domain discovery dropped", "-s QUEUE_MAX_RELEVANT_DOMAINS=0"
    ),
    "logout_link": _rule("that would log out", "-s ALLOW_ACTIONS=PATTERN", ALLOW_ACTIONS=_extended),
}
# What `retry` releases unless it is told otherwise: no setting need change for these to go better.
RETRIED = ("trap", "redis_full", "queue_full")
# And of these, the URLs that were queued already when the rule came, as after a mistyped setting.
SCOPE_RULES = ("offsite", "denied", "not_allowed", "ending", "action", "slow_pattern")


def reason_named(name: str) -> Reason:
    """A user's own component may skip a URL for a reason of its own."""
    return REASONS.get(name) or Reason("skipped")


def loosened(old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    """The reasons that may no longer hold, now that these settings have changed."""
    return {
        name
        for name, reason in REASONS.items()
        for setting, loosens in reason.settings.items()
        if setting in old and loosens(old[setting], new[setting])
    }
