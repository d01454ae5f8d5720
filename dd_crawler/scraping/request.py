"""What another program asks to have scraped, checked before any request leaves."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from dd_crawler.browser.capabilities import require
from dd_crawler.browser.devtools.recipes import read_steps
from dd_crawler.browser.options import MODES, RenderOptions
from dd_crawler.errors import UserError
from dd_crawler.scope.seeds import seed_url

_LONGEST_URL = 8192


def url_to_scrape(typed: str) -> str:
    try:
        return seed_url(typed)
    except ValueError as problem:
        raise UserError(f"Cannot scrape that URL: {problem}") from None


@dataclass(frozen=True)
class ScrapeRequest:
    url: str
    render: str | None = None
    actions: list[Any] | None = None
    max_age: float | None = None

    @classmethod
    def read(cls, given: Any, options: RenderOptions) -> Self:
        """From parsed JSON. Raises UserError."""
        if not isinstance(given, dict) or not isinstance(given.get("url"), str):
            raise UserError('Send a JSON object such as {"url": "https://example.org"}')
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in known]:
            raise UserError(f"There is no field {unknown[0][:50]!r}: use {', '.join(known)}")
        if len(given["url"]) > _LONGEST_URL:
            raise UserError(f"The URL is too long: give at most {_LONGEST_URL} characters")
        request = replace(cls(**given), url=url_to_scrape(given["url"]))
        if request.render not in (None, *MODES):
            raise UserError(f"There is no such way to render: give one of {', '.join(MODES)}")
        steps = () if request.actions is None else read_steps(request.actions)
        if any(step.action == "screenshot" for step in steps):
            raise UserError("A screenshot would be a file on the server: leave that step out")
        require(request.render or options.render, options, interaction=bool(steps))
        age = request.max_age
        if age is not None and not (type(age) in (int, float) and age >= 0):
            raise UserError("max_age is not a number of seconds: give 0 or more")
        return request
