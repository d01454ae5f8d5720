"""Which fetch strategy to try next for a page, given the results of the earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """The result of one try."""

    PAGE = "page"
    FINAL = "final"  # no other strategy would do better: a redirect, a 404, a 429, a login wall
    SHELL = "shell"
    CHALLENGE = "challenge"
    BLOCKED = "blocked"
    BROKEN = "broken"  # the back end gave no page


class Strategy(StrEnum):
    HTTP = "http"
    LIGHT = "light"  # a renderer without interaction
    BROWSER = "browser"
    FRESH = "fresh"  # the browser again, in a new context, waiting for a challenge to end
    SOLVE = "solve"
    NEXT_PROXY = "next_proxy"  # after the site has cooled down; escalation then starts again
    # Escalation ends with these.
    DONE = "done"
    KEEP = "keep"  # the shell is all there is
    SITEMAPS = "sitemaps"  # and feeds
    GIVE_UP = "give_up"


@dataclass(frozen=True, slots=True)
class Available:
    """The strategies that this request may use."""

    http: bool = True
    light: bool = False
    browser: bool = False
    solver: bool = False
    spare_proxy: bool = False
    sitemaps: bool = False


@dataclass(frozen=True, slots=True)
class Advice:
    """What the site's earlier pages say of this one."""

    needs_rendering: bool = False
    gains_nothing: bool = False
    is_blocking: bool = False  # every strategy has failed on several pages in a row


def next_strategy(
    tried: Sequence[tuple[Strategy, Verdict]], available: Available, advice: Advice
) -> Strategy:
    """`tried` is what has been tried for this page through its present proxy."""
    used = {strategy for strategy, _ in tried}
    verdict = tried[-1][1] if tried else None
    if verdict in (Verdict.PAGE, Verdict.FINAL):
        return Strategy.DONE
    offered = ((Strategy.LIGHT, available.light), (Strategy.BROWSER, available.browser))
    renderers = [
        strategy for strategy, is_offered in offered if is_offered and strategy not in used
    ]
    if verdict is None:
        skips_http = not available.http or advice.needs_rendering
        return renderers[0] if skips_http and renderers else Strategy.HTTP

    refusals = [v for _, v in tried if v in (Verdict.CHALLENGE, Verdict.BLOCKED)]
    if not refusals:
        if renderers and not advice.gains_nothing:
            return renderers[0]
        if verdict is Verdict.SHELL and tried[-1][0] is not Strategy.HTTP:
            return Strategy.DONE
        if not available.http:
            return Strategy.GIVE_UP
        return Strategy.KEEP if Strategy.HTTP in used else Strategy.HTTP

    if not advice.is_blocking:
        # A challenge ends in a cookie, which a light renderer would not keep.
        if available.browser and Strategy.FRESH not in used:
            is_first = refusals[-1] is Verdict.CHALLENGE and Strategy.BROWSER not in used
            return Strategy.BROWSER if is_first else Strategy.FRESH
        if (
            available.browser
            and available.solver
            and verdict is Verdict.CHALLENGE
            and Strategy.SOLVE not in used
        ):
            return Strategy.SOLVE
        if available.spare_proxy:
            return Strategy.NEXT_PROXY
    return Strategy.SITEMAPS if available.sitemaps else Strategy.GIVE_UP
