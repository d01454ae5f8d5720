"""Credentials, and the file that users list them in. No message here quotes a value."""

import json
from dataclasses import dataclass, field
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text
from dd_crawler.urls import resolve, site_of

_LARGEST_FILE = 20_000_000
_EXAMPLE = '[{"url": "https://example.org/login", "login": "NAME", "password": "SECRET"}]'


@dataclass(frozen=True)
class Account:
    url: str
    login: str = field(repr=False)
    password: str = field(repr=False)

    @property
    def site(self) -> str:
        return site_of(self.url)

    def may_go_to(self, url: str, coming_from: str = "") -> bool:
        """Credentials stay on their site, and on https once they have been there."""
        needs_https = self.url.startswith("https") or coming_from.startswith("https")
        return site_of(url) == self.site and (url.startswith("https") or not needs_https)


def account_from(url: Any, login: Any, password: Any) -> Account:
    """Raises ValueError, with what is wrong and how to put it right."""
    for name, value in (("url", url), ("login", login), ("password", password)):
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f'has no "{name}": give it as text')
        if any(c == "\ufffd" or "\ud800" <= c <= "\udfff" for c in value):
            raise ValueError(f'has a "{name}" that is not UTF-8: save it as UTF-8')
    url = url.strip()
    resolved = resolve(url if "://" in url else f"https://{url}")
    if not resolved or ("://" not in url and "@" in url):
        raise ValueError(
            'has a "url" that is not a web address: give one like https://example.org/'
        )
    return Account(resolved, login.strip(), password)


def read_accounts(path: str) -> list[Account]:
    accounts: dict[str, Account] = {}
    for number, entry in enumerate(_entries(path), 1):
        given = {k.strip().lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {}
        login = given.get("login", given.get("username"))
        try:
            account = account_from(given.get("url"), login, given.get("password"))
        except ValueError as problem:
            raise UserError(f"Entry {number} of {path} {problem}") from None
        if accounts.setdefault(account.site, account) != account:
            raise UserError(
                f"Entry {number} of {path} is a second account on {account.site}: keep one for "
                "each site, and crawl with the other under another CRAWL_NAME"
            )
    return list(accounts.values())


def _entries(path: str) -> list[Any]:
    with open_text(path, "credentials file") as file:
        text = file.read(_LARGEST_FILE + 1)
    if len(text) > _LARGEST_FILE:
        raise UserError(f"{path} is over 20 MB, too large for credentials: check the path")
    try:
        # A numeric password or login is read as it was typed.
        entries = json.loads(text, parse_int=str, parse_float=str)
    except (json.JSONDecodeError, RecursionError) as error:
        where = f"line {getattr(error, 'lineno', 1)}, column {getattr(error, 'colno', 1)}"
        raise UserError(f"{path} is not JSON ({where}): write it as {_EXAMPLE}") from None
    return entries if isinstance(entries, list) else [entries]
