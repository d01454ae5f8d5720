"""Detecting that a reply is not the real page: a script shell, a challenge, or a bot block."""

import re
from itertools import accumulate
from typing import Literal

from turbohtml import Element

from dd_crawler.extract.page import Page

Obstacle = Literal["shell", "challenge", "block"]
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
# Where React, Vue, Next, Nuxt, Gatsby and Angular put what they build, and a page its content.
_MOUNTS = "main, #root, #app, #__next, #__nuxt, #___gatsby, app-root, [ng-view], [ui-view]"
_CONTENT = "a[href], h1, img, form, iframe, video"
BLANK_TEXT = 40  # characters, as in "Loading, please wait"
_FRAMED = 15  # with a header, a footer and a cookie notice, a shell may be so many times larger
_MOST_TAGS = 2000  # a larger page is no empty frame


def detect_obstacle(page: Page, status: int, shell_text: int, shell_links: int) -> Obstacle | None:
    """An ordinary page is let through on its counts of links and tags, or after one search."""
    links, is_refusal = len(page.links), status in REFUSALS
    if not is_refusal and links >= shell_links:
        is_frame = links < shell_links * _FRAMED and _is_empty_frame(page, shell_text)
        return "shell" if is_frame else None
    has_scripts = bool(scripts_of(page))
    if not (is_refusal or has_scripts):
        return None
    text = page.text
    if links < _NOTICE_LINKS and len(text) < _NOTICE_TEXT:
        has_widget = is_refusal and page.tree.select_one(".cf-turnstile, .g-recaptcha")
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
        if is_refusal and has_scripts and len(text) < shell_text and ".cookie" in page.html:
            return "challenge"  # a home-made one: it sets a cookie and comes back
    is_shell = not is_refusal and (len(text) < shell_text or _is_empty_frame(page, shell_text))
    return "shell" if is_shell else None


def gained(before: Page, after: Page) -> bool:
    """Whether rendering brought a new link, or words enough to matter."""
    known = set(before.text.split())
    new_text = sum(len(word) for word in after.text.split() if word not in known)
    return not after.links.keys() <= before.links.keys() or new_text > len(before.text) / 5


def _is_empty_frame(page: Page, shell_text: int) -> bool:
    """Whether the page is only what stands around a place that its scripts are to fill."""
    if not page.has_scripts:
        return False
    # Most pages show by their paragraphs that they are none, which spares a walk of the tree.
    lengths = (len(node.text.strip()) for node in page.tree.select("p"))
    if any(total > 2 * shell_text * _FRAMED for total in accumulate(lengths)):
        return False
    bare = [node for node in page.tree.select(_MOUNTS) if not node.select_one(_CONTENT)]
    return (
        bool(bare)
        and page.html.count("<") <= _MOST_TAGS
        and bool(scripts_of(page))
        and len(page.text) < shell_text * _FRAMED
        and any(len(Page(page.url, node.html).text) < BLANK_TEXT for node in bare[:3])
    )


def scripts_of(page: Page) -> list[Element]:
    """Those that a browser runs, unlike data such as JSON-LD."""
    return list(filter(is_code, page.scripts))


def is_code(script: Element) -> bool:
    return (script.attr("type") or "").lower().rpartition("-")[2] in _SCRIPT_TYPES


def may_be_scripted(page: Page) -> bool:
    """Sphinx's pages are complete as they are built: their scripts only add search, highlighting
    and menus of the same links."""
    return page.has_scripts and "_static/doctools.js" not in page.html
