"""Keeping a session's secrets out of items when the site itself prints them."""

import html
import re
from collections.abc import Iterable

_SHORTEST_PASSWORD = 8  # a shorter one may be an ordinary word, which blanks would give away
_SHORTEST_COOKIE = 12


def secrets_in(text: str, password: str, cookie_values: Iterable[str]) -> list[str]:
    tokens = [v for v in cookie_values if len(v) >= _SHORTEST_COOKIE and "/" not in v[:8]]
    if len(password) >= _SHORTEST_PASSWORD and not (password.isalpha() and password.islower()):
        tokens += [password, html.escape(password)]
    return [token for token in tokens if token in text]


def blanked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def without_parameters(url: str, secrets: list[str]) -> str:
    """The cookie says what such a parameter does, and goes on saying it after a renewal."""
    for secret in secrets:
        if secret in url:
            value = rf"=(?:{re.escape(secret)})"
            url = re.sub(rf"[;&]\w+{value}(?=$|[&?;])|(?<=\?)\w+{value}(?:&|$)", "", url)
            url = url.removesuffix("?")
    return url
