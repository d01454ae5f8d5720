"""Signs that a reply is not the page: a script shell, a challenge, or a bot block."""

import re
from typing import Literal

from dd_crawler.extract.page import Page

Sign = Literal["shell", "challenge", "block"]
REFUSALS = (403, 405, 503)  # the statuses with which sites turn robots away

# A notice is short. A longer page that has the same words is about them.
_NOTICE_TEXT = 1200
_NOTICE_LINKS = 10
_CHALLENGE_WORDS = re.compile(
    r"just a moment|checking (?:your browser|if the site connection)|ddos-guard"
    r"|verif(?:y|ying) (?:that )?you(?: are|'re) (?:a )?(?:human|not a (?:ro)?bot)"
    r"|are you (?:a )?(?:human|robot)|making sure you(?: are|'re) not a bot"
    r"|enable (?:javascript and cookies|js and disable)|human verification|security checkpoint",
    re.IGNORECASE,
)
# Each is found only on its maker's interstitial, and not on the pages that it guards.
_CHALLENGE_MARKUP = re.compile(
    r"_cf_chl_opt|cf-browser-verification|captcha-delivery\.com|px-captcha|anubis_challenge"
    r"|sucuri_cloudproxy_js|window\.gokuProps"
)
_BLOCK_WORDS = re.compile(
    r"you(?: have|'ve) been blocked|attention required|unusual traffic|pardon our interruption"
    r"|incapsula incident|bots? (?:detected|are not allowed)|request (?:was )?blocked"
    r"|automated (?:access|requests|traffic|queries)|access denied.{0,400}reference #",
    re.IGNORECASE,
)
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript", "text/babel")


def sign_on(page: Page, status: int, shell_text: int, shell_links: int) -> Sign | None:
    """An ordinary page is let through on its count of links, which the crawl needs anyway."""
    links, is_refusal = len(page.links), status in REFUSALS
    if not is_refusal and links >= shell_links:
        return None
    has_scripts = _has_scripts(page)
    if not (is_refusal or has_scripts):
        return None
    text = page.text
    if links < _NOTICE_LINKS and len(text) < _NOTICE_TEXT:
        has_widget = is_refusal and page.tree.css_matches(".cf-turnstile, .g-recaptcha")
        if has_widget or _CHALLENGE_MARKUP.search(page.html):
            return "challenge"
        if (
            has_scripts
            and (is_refusal or len(text) < 2 * shell_text)
            and _CHALLENGE_WORDS.search(text)
        ):
            return "challenge"
        if is_refusal and (_BLOCK_WORDS.search(text) or _CHALLENGE_WORDS.search(text)):
            return "block"
        if is_refusal and has_scripts and len(text) < shell_text and "cookie" in page.html:
            return "challenge"  # a home-made one: it sets a cookie and comes back
    return "shell" if not is_refusal and len(text) < shell_text else None


def gained(before: Page, after: Page) -> bool:
    """Whether rendering brought a new link, or words enough to matter."""
    known = set(before.text.split())
    new_text = sum(len(word) for word in after.text.split() if word not in known)
    return not after.links.keys() <= before.links.keys() or new_text > len(before.text) / 5


def _has_scripts(page: Page) -> bool:
    return any(
        (node.attributes.get("type") or "").lower().rpartition("-")[2] in _SCRIPT_TYPES
        for node in page.tree.tags("script")
    )
