"""From a caller's keywords to a command's flags, by what the command's own parser declares."""

import argparse
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.options.persistence import as_text

_RENAMED = {"--set": "settings", "-a": "arguments"}
# These choose how a command prints, where a function returns.
_SCRAPYS = ("help", "logfile", "loglevel", "nolog", "profile", "pidfile", "pdb")
_NOT_OFFERED = {
    "run": ("print_urls",),
    "scrape": ("text", "markdown", "links"),
    "export": ("output",),
}
_FLAG = re.compile(r"(?<![\w/-])(--[a-z-]+|-[aos])(?![\w-])")


class Keywords:
    def __init__(self, command: str, parser: argparse.ArgumentParser) -> None:
        self._parser = parser
        self.actions: dict[str, argparse.Action] = {}
        for action in parser._actions:  # noqa: SLF001, as argparse has no other way to list them
            if action.option_strings:
                flag = _flag_of(action)
                name = _RENAMED.get(flag) or flag[2:].replace("-", "_")
                if name not in (*_SCRAPYS, *_NOT_OFFERED[command]):
                    self.actions[name] = action

    def parse(self, given: Mapping[str, Any]) -> argparse.Namespace:
        words: list[str] = []
        for name, value in given.items():
            if name not in self.actions:
                close = get_close_matches(name, self.actions, 1)
                advice = f"did you mean {close[0]}?" if close else f"see {', '.join(self.actions)}"
                raise UserError(f"There is no keyword {name}: {advice}")
            if name != "login":
                words += _words(name, self.actions[name], value)
        opts = self._parser.parse_args(words)
        if "login" in given:  # with its password, which the flag would ask for
            opts.login = _logins(given["login"])
        return opts

    def reword(self, message: str) -> str:
        """An error's message with keywords in place of flags, but not within a quoted command."""
        names = {flag: name for name, a in self.actions.items() for flag in a.option_strings}
        parts = message.removesuffix("; see --help").split("`")
        parts[::2] = [_FLAG.sub(lambda flag: names.get(flag[0], flag[0]), p) for p in parts[::2]]
        return "`".join(parts)


def _flag_of(action: argparse.Action) -> str:
    return next((f for f in action.option_strings if f[1] == "-"), action.option_strings[0])


def _words(name: str, action: argparse.Action, value: Any) -> Iterator[str]:
    flag = _flag_of(action)
    if flag in _RENAMED:
        if not isinstance(value, dict):
            raise UserError(f"{name} takes a dict: give one such as {{'NAME': 'value'}}")
        yield from (f"{flag}={key}={as_text(v)}" for key, v in value.items() if v is not None)
    elif action.nargs == 0:
        if not isinstance(value, bool):
            raise UserError(f"{name} cannot be {value!r}: give True or False")
        yield from [flag] if value else [f for f in action.option_strings if f.startswith("--no-")]
    elif isinstance(action, argparse._AppendAction):  # noqa: SLF001
        parts = value if isinstance(value, list) else [value]
        yield from (f"{flag}={text_of(name, part)}" for part in parts)
    elif name == "keywords" and isinstance(value, list):
        yield f"{flag}={', '.join(text_of(name, part) for part in value)}"
    else:
        yield f"{flag}={text_of(name, value)}"


def text_of(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UserError(f"Cannot use a {type(value).__name__} for {name}: give text or a number")
    if "\0" in str(value):
        raise UserError(f"There is a null character in {name}: remove it")
    return str(value)


def _logins(given: Any) -> list[Any]:
    is_one = not (isinstance(given, list) and all(isinstance(part, list) for part in given))
    logins = [given] if is_one else given
    if not all(isinstance(login, list) and len(login) == 3 for login in logins):
        raise UserError("login takes (URL, name, password), or a list of them")
    return logins
