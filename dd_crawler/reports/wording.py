"""How numbers and crawled text are shown."""

from urllib.parse import unquote


def printable(text: str) -> str:
    """Without the characters that steer a terminal or reverse the direction of writing."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def readable_url(url: str) -> str:
    return printable(unquote(url.removeprefix("https://").removeprefix("http://")))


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


def share(part: float, whole: float) -> str:
    if not whole:
        return ""
    return "<0.1%" if 0 < part / whole < 0.0005 else f"{part / whole:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
