"""Seeds as they are typed after a command: URLs, hosts and files of them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from os.path import exists, expanduser, isdir

from dd_crawler.errors import UserError
from dd_crawler.scope.seeds import read_seeds, seed_url

# `seeds.txt` would pass for a host name, and a mistyped file would be looked up in DNS.
_LIKE_A_FILE = re.compile(
    r"[./~].*|[^/:]*\.(?:txt|text|csv|tsv|lst|list|urls|seeds|json|jl|xlsx?|gz)|[^.:]*/.*",
    re.IGNORECASE,
)


def is_seed_file(argument: str) -> bool:
    if argument.startswith("localhost/"):
        return False
    path = expanduser(argument)  # noqa: PTH111, as Path would refuse a long URL
    is_there = exists(path) and not isdir(path)  # noqa: PTH110, PTH112
    return is_there or bool(_LIKE_A_FILE.fullmatch(argument))


def seeds_in(arguments: Iterable[str]) -> Iterator[str]:
    """Each argument is checked at once; a file's URLs are read as they are asked for."""
    return chain.from_iterable([_seeds_of(argument) for argument in arguments])


def _seeds_of(argument: str) -> Iterable[str]:
    if argument == "-":
        return read_seeds("/dev/stdin")
    if is_seed_file(argument):
        return read_seeds(argument)
    try:
        return [seed_url(argument)]
    except ValueError as problem:
        raise UserError(
            f"Cannot use a seed, as {problem}: give URLs, or files that list them"
        ) from None
