"""The optional parts: what each needs, and the command that installs it."""

import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from dd_crawler.errors import UserError

EXTRAS: dict[str, list[str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def missing(extra: str) -> list[str]:
    """The extra's requirements that are absent, or of a version that does not fit."""
    return [wanted for wanted in EXTRAS[extra] if not _is_met(wanted)]


def _is_met(requirement: str) -> bool:
    from packaging.requirements import Requirement  # slow to load, and most crawls need no extra

    wanted = Requirement(requirement)
    found = metadata.distributions(name=wanted.name)  # autopager's wheel installs two versions
    return any(wanted.specifier.contains(one.version, prereleases=True) for one in found)


def install_command(requirements: list[str]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])


def require(extra: str) -> None:
    if lacking := missing(extra):
        raise UserError(f"The {extra} extra is not installed: run {install_command(lacking)}")
