"""The ladder: which way to try next for a page, given what the earlier ways came to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """What one try came to."""

    PAGE = "page"
    FINAL = "final"  # no other way would do better: a redirect, a 404, a 429, a login wall
    SHELL = "shell"
    CHALLENGE = "challenge"
    BLOCKED = "blocked"
    BROKEN = "broken"  # the back end gave no page


class Rung(StrEnum):
    HTTP = "http"
    LIGHT = "light"  # a renderer without interaction
    BROWSER = "browser"
    FRESH = "fresh"  # the browser again, in a new context, waiting for a challenge to end
    SOLVE = "solve"
    NEXT_PROXY = "next_proxy"  # after the site has cooled down; the climb then starts again
    # The climb ends with these.
    DONE = "done"
    KEEP = "keep"  # the shell is all there is
    LISTINGS = "listings"  # sitemaps and feeds
    GIVE_UP = "give_up"


@dataclass(frozen=True, slots=True)
class Means:
    """What this request may use."""

    http: bool = True
    light: bool = False
    browser: bool = False
    solver: bool = False
    spare_proxy: bool = False
    listings: bool = False


@dataclass(frozen=True, slots=True)
class Advice:
    """What the site's earlier pages say of this one."""

    needs_rendering: bool = False
    gains_nothing: bool = False
    is_walled: bool = False  # the whole ladder has failed on it, again and again


def next_rung(tried: Sequence[tuple[Rung, Verdict]], means: Means, advice: Advice) -> Rung:
    """`tried` is this page's climb so far, by its present proxy."""
    used = {rung for rung, _ in tried}
    verdict = tried[-1][1] if tried else None
    if verdict in (Verdict.PAGE, Verdict.FINAL):
        return Rung.DONE
    offered = ((Rung.LIGHT, means.light), (Rung.BROWSER, means.browser))
    renderers = [rung for rung, is_offered in offered if is_offered and rung not in used]
    if verdict is None:
        skips_http = not means.http or advice.needs_rendering
        return renderers[0] if skips_http and renderers else Rung.HTTP

    refusals = [v for _, v in tried if v in (Verdict.CHALLENGE, Verdict.BLOCKED)]
    if not refusals:
        if renderers and not advice.gains_nothing:
            return renderers[0]
        if verdict is Verdict.SHELL and tried[-1][0] is not Rung.HTTP:
            return Rung.DONE
        if not means.http:
            return Rung.GIVE_UP
        return Rung.KEEP if Rung.HTTP in used else Rung.HTTP

    if not advice.is_walled:
        # A challenge ends in a cookie, which a light renderer would not keep.
        if means.browser and Rung.FRESH not in used:
            is_first = refusals[-1] is Verdict.CHALLENGE and Rung.BROWSER not in used
            return Rung.BROWSER if is_first else Rung.FRESH
        if (
            means.browser
            and means.solver
            and verdict is Verdict.CHALLENGE
            and Rung.SOLVE not in used
        ):
            return Rung.SOLVE
        if means.spare_proxy:
            return Rung.NEXT_PROXY
    return Rung.LISTINGS if means.listings else Rung.GIVE_UP
