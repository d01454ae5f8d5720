"""A `run` that goes on while its caller does other things."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dd_crawler.library.child import ChildCommand


@dataclass(frozen=True)
class Ending:
    """How a crawl stands after a run. The figures count earlier runs in its folder too."""

    summary: str  # all of this in a sentence or two
    stored: int = 0  # pages
    queued: int = 0  # URLs that a later run would go on with
    missing: dict[str, int] = field(default_factory=dict)  # URLs that were not got, by reason
    left_out: dict[str, int] = field(default_factory=dict)  # URLs outside the rules, by reason
    is_complete: bool = False  # nothing is queued or missing


class BackgroundRun:
    """It starts at once. `options` are the flags of `run` as keywords."""

    def __init__(self, seeds: object, options: Mapping[str, object]) -> None:
        self._child = ChildCommand("run", seeds, options)

    @property
    def name(self) -> str | None:
        """The crawl's name in Redis. This and `folder` are None until `poll` has seen it open."""
        return self._child.reported.get("name")

    @property
    def folder(self) -> Path | None:
        folder = self._child.reported.get("folder")
        return Path(folder) if folder else None

    @property
    def ending(self) -> Ending | None:
        """Known once `poll` has seen the run end, unless it ended before its workers began."""
        fields = self._child.reported.get("ending")
        return Ending(**fields) if fields else None

    def has_ended(self, timeout: float = 0) -> bool:
        return self._child.has_ended(timeout)

    def poll(self) -> Ending | None:
        """None while it runs. Raises UserError if it has failed."""
        if not self.has_ended():
            return None
        self._child.check()
        return self.ending or Ending("Stopped before it began.")

    def stop(self) -> None:
        """Ask it to stop. It does not block."""
        self._child.stop()

    def close(self) -> None:
        """Stop it, and wait until its processes have gone. A temporary folder goes too."""
        self._child.close()
