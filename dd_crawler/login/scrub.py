"""Keeping a session's secrets out of items when the site itself prints them."""

import html
import re
from typing import Any

_SHORTEST_PASSWORD = 8  # a shorter one may be an ordinary word, which blanks would give away
_SHORTEST_COOKIE = 12
_TOKEN = re.compile(r"(?=.*\d)[\w%+/=.:-]+")


def secrets_in(text: str, password: str, cookies: list[dict[str, Any]]) -> list[str]:
    tokens = [
        cookie["value"]
        for cookie in cookies
        if len(cookie["value"]) >= _SHORTEST_COOKIE
        and (cookie["httpOnly"] or _TOKEN.fullmatch(cookie["value"]))  # not a time zone or a name
    ]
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
