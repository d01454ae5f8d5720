"""The optional parts: what each needs, and the command that installs it."""

import shlex
import sys
from importlib import metadata

from packaging.requirements import Requirement

from dd_crawler.errors import UserError

_BUNDLES = ("all", "dev")


def names() -> list[str]:
    listed = metadata.metadata("dd-crawler").get_all("Provides-Extra") or ()
    return [name for name in listed if name not in _BUNDLES]


def missing(extra: str) -> list[str]:
    """The extra's requirements, as setup.py declares them, that are absent or out of range."""
    return [
        f"{wanted.name}{wanted.specifier}"
        for wanted in map(Requirement, metadata.requires("dd-crawler") or ())
        if wanted.marker and wanted.marker.evaluate({"extra": extra}) and not _is_met(wanted)
    ]


def _is_met(wanted: Requirement) -> bool:
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def install_command(requirements: list[str]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])


def require(extra: str) -> None:
    if lacking := missing(extra):
        raise UserError(f"The {extra} extra is not installed: run {install_command(lacking)}")
