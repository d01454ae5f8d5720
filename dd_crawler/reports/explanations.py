"""Reason codes in plain words, and what to do about each."""

import re
import shlex
from http import HTTPStatus
from typing import NamedTuple

from dd_crawler.frontier.reasons import REASONS, RETRIED, reason_named
from dd_crawler.reports.figures import is_failure
from dd_crawler.reports.wording import printable

NO_PAGE = "no_page"  # stands for the URLs that ended well and gave no page
_WORDS = {
    NO_PAGE: "redirected, or with no page to store",
    # Failures
    "blocked": "the site blocks crawlers",
    "timeout": "no answer in time",
    "circuit_timeout": "no answer in time through Tor",
    "dns": "the host's name was not found",
    "cannot_connect": "the server took no connection",
    "connection_lost": "the connection was lost",
    "tls": "no secure connection could be made",
    "bad_certificate": "the site's certificate is not trusted",
    "broken_reply": "the reply was cut short or damaged",
    "malformed_reply": "the reply was not valid HTTP",
    "site_dead": "not tried, as the site had stopped answering",
    "site_paused": "the site asked for too long a wait",
    "proxy": "the proxy could not reach the site",
    "proxy_down": "the proxy did not answer",
    "proxy_login_refused": "the proxy refused the login",
    "bad_redirect": "a redirect to no valid address",
    "redirect_loop": "redirects in a circle",
    "render_failed": "the browser could not show the page",
    "exception": "an error in the crawler or a pipeline",
    "kills_workers": "workers died on this page",
    "session_lost": "the login was lost",
    "earlier_version": "an earlier version kept no cause",
    # Logins
    "logged_in": "logged in",
    "unconfirmed": "login sent, but no page shows that it worked",
    "pending": "login not tried",
    "wrong_credentials": "the site refused the user name or password",
    "tried_twice": "two tries did not work",
    "no_login_form": "no login form was found",
    "form_on_other_site": "the form would send the password to another site",
    "unsafe_form": "the form would send the password unencrypted",
    # Outcomes and their details
    "success": "stored",
    "auth_wall": "behind a login",
    "links_only": "read for its links only",
    "same_content": "unchanged",
    "not_modified": "unchanged",
}
# What to do before a retry.
_REMEDIES = {
    **dict.fromkeys(("http_404", "http_410"), "wait for the site to mend these broken links"),
    **dict.fromkeys(
        ("blocked", "http_403", "http_429"), "ask the site for access, or raise --delay"
    ),
    **dict.fromkeys(("proxy", "proxy_down", "proxy_login_refused"), "check the proxy"),
    "timeout": "wait, or raise DOWNLOAD_TIMEOUT",
    "exception": "mend the error that the worker's log shows",
}


class Advice(NamedTuple):
    """Either flags for the crawl's command, or a `retry` command and what to do first."""

    flags: str = ""
    first: str = ""
    retry: str = ""

    @property
    def words(self) -> str:
        """A sentence, which the flags or the command end."""
        if self.flags or not self.retry:
            return self.flags and "Run the crawl again with"
        first = self.first.replace("`", "")
        first = first and f"{first[0].upper()}{first[1:]}. "
        return f"{first}To queue them for the next run:"


def in_words(code: str) -> str:
    """An outcome, a reason, a login's state, or `failed/` and a reason, for people."""
    code = code.removeprefix("failed/")
    if status := re.fullmatch(r"(robots_)?http_(\d{3})", code):
        known = {each.value: each.phrase.lower() for each in HTTPStatus}
        words = f"{known.get(int(status[2]), 'an error')} (HTTP {status[2]})"
        return f"robots.txt: {words}" if status[1] else words
    if code in REASONS:
        return REASONS[code].words
    return _WORDS.get(code) or printable(code.replace("_", " "))


def advice_on(name: str, crawl: str, own_flags: str | None = None) -> Advice:
    """What gets the URLs that are missing for this reason. `crawl` may be empty, if unknown."""
    retry = ["dd-crawler", "retry", *filter(None, [crawl])]
    if is_failure(name):
        return Advice("", _REMEDIES.get(name.removeprefix("failed/"), ""), shlex.join(retry))
    reason = reason_named(name)
    if flags := own_flags or " ".join(map(shlex.quote, reason.flags.split())):
        return Advice(flags)
    if name == NO_PAGE or (reason.is_rule and not reason.first):
        return Advice()
    retry += [] if name in RETRIED else ["--reason", name]
    return Advice("", reason.first, shlex.join(retry))


def login_in_words(state: str, reason: str | None) -> str:
    return (
        f"login failed: {in_words(reason or 'unknown')}" if state == "failed" else in_words(state)
    )
