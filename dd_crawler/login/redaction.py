"""Keeping a session's secrets out of items when the site itself prints them."""

import html
import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

_SHORTEST_COOKIE = 12
_SHORTEST_UNIQUE_PASSWORD = 8
_LONGEST_WORD = 14
_TOKEN = re.compile(r"(?=.*\d)[\w%+/=.:-]+")
_LABEL = (
    r"(?:pass(?:word|wd|wort|phrase|code)?|pwd?|kennwort|mot de passe|contraseña|senha|wachtwoord"
    r"|hasło|пароль|パスワード|密码|비밀번호)"
)
# Between a label and its value: punctuation, tags, entities and a few small words.
_GAP = r"(?:[\s:=：\"'“«]|<[^<>]{0,200}>|&#?\w{2,6};|\b(?:is|was|now|to|ist|lautet|est|es)\b)"


def cookie_secrets(text: str, cookies: list[dict[str, Any]]) -> list[str]:
    """The values in the text that look like a session's, and not like a time zone or a name."""
    return [
        value
        for cookie in cookies
        if len(value := cookie["value"]) >= _SHORTEST_COOKIE
        and (cookie["httpOnly"] or _TOKEN.fullmatch(value))
        and value in text
    ]


def redacted(text: str, password: str, cookies: list[dict[str, Any]]) -> str:
    for secret in cookie_secrets(text, cookies):
        text = text.replace(secret, "***")
    for spelling in _spellings(password):
        if spelling in text:
            text = _without_password(text, spelling, is_ordinary=_may_be_ordinary(password))
    return text


def _spellings(password: str) -> list[str]:
    """As it is written in text, HTML, JSON and URLs."""
    escaped = html.escape(password)
    spellings = [password, escaped, html.escape(password, quote=False)]
    spellings += [escaped.replace("&#x27;", entity) for entity in ("&#39;", "&#039;")]
    spellings += [json.dumps(password)[1:-1], quote(password, safe=""), quote_plus(password)]
    return sorted(set(spellings), key=len, reverse=True)


def _may_be_ordinary(password: str) -> bool:
    """Whether a page could hold it by chance, as a word or a number."""
    if password.isalpha() and password[1:] == password[1:].lower():
        return len(password) <= _LONGEST_WORD
    if password.isalpha() or password.isdigit():
        return len(password) < _SHORTEST_UNIQUE_PASSWORD
    return len(password) < 6


def _without_password(text: str, password: str, *, is_ordinary: bool) -> str:
    """An ordinary word goes only where the page calls it a password.

    To replace it everywhere would damage the page, and the gaps would give the word away.
    """
    if not is_ordinary and len(password) >= _SHORTEST_UNIQUE_PASSWORD:
        return text.replace(password, "***")
    word = rf"{re.escape(password)}(?![^\W_])"
    if not is_ordinary:
        return re.sub(rf"(?<![^\W_]){word}", "***", text)

    def without_value(tag: re.Match[str]) -> str:
        is_password_field = re.search(rf"(?i:{_LABEL})", tag[0])
        value = rf"(\s(?i:value)=[\"']?){word}"
        return re.sub(value, r"\1***", tag[0]) if is_password_field else tag[0]

    text = re.sub(r"(?i)<input\s[^<>]*>", without_value, text)
    labelled = rf"((?<![a-zA-Z])(?i:{_LABEL}){_GAP}{{1,20}}){word}"
    return re.sub(labelled, r"\1***", text)


def without_parameters(url: str, password: str, cookies: list[dict[str, Any]]) -> str:
    """Drop parameters that repeat a secret. The cookies do their work, also after a renewal."""
    name = rf"\w*(?i:{_LABEL})\w*" if _may_be_ordinary(password) else r"\w+"
    parameters = [(name, spelling) for spelling in _spellings(password) if spelling in url]
    for name, secret in (*parameters, *((r"\w+", s) for s in cookie_secrets(url, cookies))):
        pair = rf"{name}={re.escape(secret)}"
        url = re.sub(rf"[;&]{pair}(?=$|[&?;])|(?<=\?){pair}(?:&|$)", "", url).removesuffix("?")
    return url
