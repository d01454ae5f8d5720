"""A feed's URL: without its credentials, with them again, and numbered."""

import re
from urllib.parse import unquote

# A password may hold any character, so it reaches to the last @. Digits and a slash are a port.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/:]*:(?!\d+/)(?P<password>.*)|[^/]*)@")


def public(uri: str) -> str:
    return _CREDENTIALS.sub("", uri, count=1)


def password_of(uri: str) -> str:
    found = _CREDENTIALS.search(uri)
    return (found and found["password"]) or ""


def with_credentials(uri: str, source: str) -> str:
    found = _CREDENTIALS.search(source)
    return uri.replace("://", f"://{found[0]}", 1) if found else uri


def scrubbed(text: str, uri: str) -> str:
    """`text`, such as a library's message, on one line and without the password of `uri`."""
    if password := password_of(uri):
        text = text.replace(password, "***").replace(unquote(password), "***")
    return " ".join(text.split())


def numbered(uri: str, number: int) -> str:
    """items.jl.gz, items.2.jl.gz, and so on."""
    if number == 1:
        return uri
    path, mark, query = uri.partition("?")
    folder, slash, name = path.rpartition("/")
    stem, dot, endings = name.partition(".")
    return f"{folder}{slash}{stem}.{number}{dot}{endings}{mark}{query}"
