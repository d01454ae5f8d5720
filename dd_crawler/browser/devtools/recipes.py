"""Recipes: steps to take on a page, as data. Reading them needs no browser."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.patterns import Pattern
from dd_crawler.textfiles import open_text
from dd_crawler.urls import resolve

# The keys that `press` knows, with their key codes.
KEYS = {
    **{"Enter": 13, "Tab": 9, "Escape": 27, "Backspace": 8, "Delete": 46, "Space": 32},
    **{"PageUp": 33, "PageDown": 34, "End": 35, "Home": 36},
    **{"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40},
}
# Each action's required fields, then its optional ones. A bare value stands for the first.
ACTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "goto": (("url",), ()),
    "click": (("selector",), ()),
    "fill": (("selector", "value"), ()),
    "press": (("key",), ("selector",)),
    "wait_for_selector": (("selector",), ()),
    "eval_js": (("script",), ()),
    "screenshot": ((), ("full_page",)),
    "load_more": (("selector",), ("times",)),
    "scroll_to_bottom": ((), ("times",)),
}
MOST_STEPS = 50
_NUMBERS = {"timeout": (0.1, 300), "times": (1, 1000)}
_FLAGS = ("optional", "full_page")
_NOT_CSS = re.compile(r"^(?:\w+=|\(?\.?//)|:(?:has-text|text|contains)\(|:visible\b")
_LONGEST_FILE = 1_000_000


@dataclass(frozen=True, slots=True)
class RecipeStep:
    action: str
    url: str = ""
    selector: str = ""
    value: str = field(default="", repr=False)  # it may be a password
    key: str = ""
    script: str = field(default="", repr=False)
    full_page: bool = True
    times: int = 20
    timeout: float = 10
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Recipe:
    match: Pattern
    steps: tuple[RecipeStep, ...]


def read_recipes(path: str) -> list[Recipe]:
    """A list of `match` and `steps`, in YAML or JSON. Raises UserError."""
    listed = _load(path)
    listed = [listed] if isinstance(listed, dict) else listed
    if not isinstance(listed, list) or not listed:
        raise UserError(f"{path} has no recipes: write a list, each with `match` and `steps`")
    recipes = []
    for number, given in enumerate(listed, 1):
        place = f"recipe {number} of {path}"
        keys = set(given) - {"name"} if isinstance(given, dict) else None
        if keys != {"match", "steps"} or not isinstance(given["match"], str):
            raise UserError(f"Cannot read {place}: give it just `match` (text) and `steps`")
        try:
            pattern = Pattern(given["match"])
        except ValueError as error:
            raise UserError(
                f"Cannot read `match` in {place} ({error}): give a regular expression"
            ) from None
        recipes.append(Recipe(pattern, read_steps(given["steps"], place)))
    return recipes


def _load(path: str) -> Any:
    import yaml

    class Loader(yaml.BaseLoader):
        """Every scalar stays text, so that a value such as 0123 or `no` is typed as written."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            mapping = super().construct_mapping(node, deep)
            if len(mapping) < len(node.value):  # a step or a recipe would be lost in silence
                raise UserError(
                    f"Line {node.value[-1][0].start_mark.line + 1} of {path} ends a block that "
                    "has a name twice: start each step and each recipe with `- `"
                )
            return mapping

    with open_text(path, "recipes file") as file:
        text = file.read(_LONGEST_FILE + 1)
    if len(text) > _LONGEST_FILE:
        raise UserError(f"{path} is over {_LONGEST_FILE:,} characters: name a recipes file")
    if "\ufffd" in text:
        raise UserError(f"{path} is not UTF-8: save it so")
    try:
        try:
            return json.loads(text)  # YAML would refuse its tabs
        except ValueError:
            return yaml.load(text, Loader)
    except (yaml.YAMLError, RecursionError) as error:  # whose own message may quote a password
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1} of {path}" if mark else path
        raise UserError(
            f"{where} is not YAML or JSON: indent with spaces, and put selectors in quotes"
        ) from None


def read_steps(listed: Any, place: str = "the actions") -> tuple[RecipeStep, ...]:
    """Steps such as `{"click": "#more"}`. Raises UserError, which quotes no value."""
    if not isinstance(listed, list | tuple) or len(listed) > MOST_STEPS:
        raise UserError(f"Cannot read {place}: give a list of at most {MOST_STEPS} steps")
    steps = []
    for number, given in enumerate(listed, 1):
        try:
            steps.append(given if isinstance(given, RecipeStep) else _step(given))
        except ValueError as fix:
            raise UserError(f"Cannot read step {number} of {place}: {fix}") from None
    return tuple(steps)


def _step(given: Any) -> RecipeStep:
    given = {given: None} if isinstance(given, str) else given
    named = [name for name in ACTIONS if name in given] if isinstance(given, dict) else []
    if len(named) != 1:
        raise ValueError(f"name one action of {', '.join(ACTIONS)}")
    action, argument = named[0], given[named[0]]
    required, optional = ACTIONS[action]
    known = (*required, *optional, "timeout", "optional")
    values = {name: value for name, value in given.items() if name != action}
    if isinstance(argument, dict):
        values |= argument
    elif argument not in (None, "") and (required or argument not in (True, "true")):
        values[known[0]] = argument
    if not set(values) <= set(known):
        raise ValueError(f"`{action}` takes only {', '.join(known)}")
    for name in required:
        if values.get(name) is None or (values[name] == "" and name != "value"):
            raise ValueError(f"give `{action}` a {name}, in quotes if it starts with #")
    if "times" in known:
        values.setdefault("timeout", 60)
    return RecipeStep(action, **{name: _value(name, value) for name, value in values.items()})


def _value(name: str, given: Any) -> Any:
    if not isinstance(given, str | int | float):
        raise ValueError(f"give one value for `{name}`, in quotes if it starts with [ or {{")
    text = str(given)
    if name in _FLAGS:
        if text.lower() not in ("true", "false", "yes", "no"):
            raise ValueError(f"give true or false for `{name}`")
        return text.lower() in ("true", "yes")
    if name in _NUMBERS:
        least, most = _NUMBERS[name]
        if not (re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) and least <= float(text) <= most):
            raise ValueError(f"give a number from {least} to {most} for `{name}`")
        return int(float(text)) if name == "times" else float(text)
    if name == "key":
        text = next((key for key in KEYS if key.lower() == text.lower()), text)
        if text not in KEYS and len(text) != 1:
            raise ValueError(f"press one character, or one of {', '.join(KEYS)}")
    if name == "selector" and _NOT_CSS.search(text):
        raise ValueError("give a CSS selector, and not XPath or a selector by text")
    if name == "url" and not resolve(text, "http://relative.invalid/"):
        raise ValueError("give `goto` an http or https URL, or a path")
    return text
