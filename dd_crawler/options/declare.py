"""How a setting is declared and read."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar, get_args, get_origin

from dd_crawler.errors import UserError
from dd_crawler.patterns import Pattern

T = TypeVar("T")
Patterns = tuple[Pattern, ...]
# Scrapy's component settings, as in {"EXTENSIONS": {"dotted.path.Class": 500}}.
Components = dict[str, dict[str, Any]]


class Source(Protocol):
    """Where values come from: Scrapy's settings, a dict, or a worker's context."""

    def get(self, name: str, /) -> Any: ...


def option(
    default: T,
    meaning: str,
    *,
    least: float = 0,
    most: float = math.inf,
    shared: bool = False,
    secret: bool = False,
    parse: Callable[[Any], T] | None = None,
) -> T:
    """Declare the setting that is named as the field is, in upper case.

    `least` and `most` bound a number. Workers take a `shared` setting from Redis, as they do most
    numbers and switches (keeping.py). A `secret` is never shown. `parse` replaces the parser of the
    field's type, and raises ValueError with what it expected.
    """
    about = {"meaning": meaning, "least": least, "most": most, "parse": parse}
    about |= {"shared": shared, "secret": secret}
    return field(default_factory=lambda: default, metadata={**about, "default": default})


class OptionGroup:
    """A topic's settings, as a frozen dataclass. Its docstring heads the reference's section."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    order: ClassVar[int] = 100
    # The import path of a function that is given the Crawler of a project that has our scheduler
    # and Scrapy's own downloader. Such a project does not get `components`.
    plugin: ClassVar[str] = ""
    spider_modules: ClassVar[tuple[str, ...]] = ()  # of its feature, imported at each start

    @classmethod
    def read(cls, settings: Source) -> Self:
        values = {}
        for declared in fields(cls):
            name, about = declared.name.upper(), declared.metadata
            given = settings.get(name)
            if given is None:
                continue
            try:
                parse = about["parse"]
                value = parse(given) if parse else _parse(given, declared.type, about)
            except (ValueError, TypeError) as expected:
                shown = "its value" if about["secret"] else repr(given)
                raise UserError(f"Setting {name} cannot be {shown}: give {expected}") from None
            values[declared.name] = value
        return cls(**values)

    @classmethod
    def update_settings(cls, settings: Any) -> None:
        """Change Scrapy's settings, before its components are built."""

    def components(self) -> Components:
        """The Scrapy components that these values turn on. Those that are off are not imported."""
        return {}


def _parse(given: Any, kind: Any, about: Mapping[str, Any]) -> Any:
    if kind is bool:
        word = str(given).lower()
        if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
            raise ValueError("1 or 0")
        return word in ("1", "true", "yes", "on")
    if kind in (int, float):
        return _number(given, kind, about["least"], about["most"])
    if get_origin(kind) is Literal:
        if given not in get_args(kind):
            raise ValueError("one of " + ", ".join(get_args(kind)))
        return given
    if kind == Patterns:
        return patterns(given)
    if get_origin(kind) is tuple:
        return tuple(_parse(part, get_args(kind)[0], about) for part in words(given))
    if get_origin(kind) is dict:
        mapping = _json(given) if isinstance(given, str) else given
        if not isinstance(mapping, Mapping):
            raise ValueError("a JSON object")
        return dict(mapping)
    return str(given)


def _number(given: Any, kind: type, least: float, most: float) -> Any:
    try:
        number = kind(str(given))
    except ValueError:
        number = math.nan
    if not (least <= number <= most and math.isfinite(number)):
        bounds = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"a {'whole ' if kind is int else ''}number, {bounds}")
    return number


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def words(given: Any) -> list[Any]:
    """A list, given as one, as JSON, or separated by commas."""
    if not isinstance(given, str):
        return list(given)
    listed = _json(given)
    return (
        listed if isinstance(listed, list) else [w for w in map(str.strip, given.split(",")) if w]
    )


def patterns(given: Any) -> Patterns:
    """One regular expression or a list of them. Commas belong to the expression."""
    if isinstance(given, str):
        listed = _json(given)
        is_list = isinstance(listed, list) and all(isinstance(part, str) for part in listed)
        given = listed if is_list else [given]
    try:
        return tuple(Pattern(part) for part in given if part)
    except ValueError as error:
        raise ValueError(f"a regular expression, or a JSON list of them ({error})") from None
