"""The Lua scripts in lua/, as they are sent to Redis."""

import hashlib
import re
from functools import cache
from pathlib import Path

_LUA = Path(__file__).with_name("lua")
# Any other script leaves a receipt (lib/receipt.lua), which costs a copy of its reply.
HARMLESS_TO_REPEAT = frozenset(
    {"claim", "sync_permits"}  # the heartbeat gives back what a lost reply granted
    | {"review", "rerank"}  # at worst, some links are scored again later
    | {"dedup"}  # at worst, an observation is logged twice
    | {"chunk_records", "create", "fifos", "forbidden", "held", "look_up", "progress"}
)


@cache
def load(name: str, when_full: bool) -> tuple[str, str]:
    """A script's SHA-1 and source."""
    source = _source(name)
    if name not in HARMLESS_TO_REPEAT:
        source = f"local function script()\n{source}\nend\n{_source('lib/receipt')}"
    source = f"#!lua{' flags=allow-oom' if when_full else ''}\n{source}"
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest(), source


def _source(name: str) -> str:
    """A file, with its `--include` line replaced by those libraries."""
    return re.sub(
        r"(?m)^--include (.*)",
        lambda line: "".join(_source(f"lib/{library}") for library in line[1].split()),
        (_LUA / f"{name}.lua").read_text(),
    )


@cache
def commands() -> list[str]:
    """The Redis commands that the scripts call."""
    source = "".join(path.read_text() for path in _LUA.rglob("*.lua"))
    first_arguments = " ".join(re.findall(r"call\(([^,)]*)", source))
    return sorted(set(re.findall(r"'([A-Z]+)'", first_arguments)))
