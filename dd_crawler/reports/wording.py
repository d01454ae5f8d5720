"""How numbers and crawled text are shown."""

import re
import unicodedata
from contextlib import suppress

import ada_url

# Persian and emoji are spelt with joiners, and Japanese with a wide space.
_HARMLESS = frozenset("\u200c\u200d\u3000\u00a0")
_ESCAPES = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_DELIMITERS = frozenset("%/?#&=+")


def _is_visible(character: str) -> bool:
    return character.isprintable() or character in _HARMLESS


def printable(text: str) -> str:
    """Without the characters that steer a terminal or reverse the direction of writing."""
    if text.isprintable():
        return text
    return "".join(character if _is_visible(character) else "\ufffd" for character in text)


def readable_host(host: str) -> str:
    """An international name in its own script, unless it mixes scripts to look like another."""
    if "xn--" not in host or not host.isascii():
        return printable(host)
    return printable(".".join(map(_readable_label, host.split("."))))


def _readable_label(label: str) -> str:
    decoded: str = ada_url.idna.decode(label)
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in decoded}
    return label if len(scripts & {"LATIN", "CYRILLIC", "GREEK"}) > 1 else decoded


def readable_url(url: str) -> str:
    """As an address bar shows it. A URL does not name its encoding, so only UTF-8 is decoded."""
    authority, slash, rest = url.removeprefix("https://").removeprefix("http://").partition("/")
    host, colon, port = authority.partition(":")
    with suppress(UnicodeDecodeError):
        rest = _ESCAPES.sub(_decoded, rest)
    return readable_host(host) + printable(colon + port + slash + rest)


def _decoded(escapes: re.Match[str]) -> str:
    return "".join(
        character
        if _is_visible(character) and character not in _DELIMITERS
        else "".join(f"%{byte:02X}" for byte in character.encode())
        for character in bytes.fromhex(escapes[0].replace("%", "")).decode()
    )


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def percent(fraction: float) -> str:
    """With as many digits as tell the marks of an axis apart."""
    return f"{fraction * 100:.3g}%"


def share(part: float, whole: float) -> str:
    if not whole:
        return ""
    return "<0.1%" if 0 < part / whole < 0.0005 else f"{part / whole:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
