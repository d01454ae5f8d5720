"""Which pages are rendered as samples, and what the samples show.

Pages share a template if they have the same site, top folder, scripts and empty elements. Templates
that differ only in their folder are a family, and so are those of all sites whose scripts are the
same to the letter and load nothing. While a family's samples add nothing, its templates share them.
"""

import asyncio
import math
from dataclasses import dataclass, field

_FIRST_SAMPLES = 2  # in a row that add nothing new
_FIRST_RECHECK = 8  # this page of a template is sampled too, then the 16th, the 32nd and so on


@dataclass(slots=True)
class Evidence:
    needs_rendering: bool = False
    pages: int = 0
    fruitless: int = 0  # samples in a row that added nothing new
    added: set[str] | None = None  # links and words, such as a menu's; None before a sample
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def learn(self, added: set[str]) -> None:
        """What the first sample adds may be on every page, so it takes a second to tell."""
        if self.added is not None and not added <= self.added:
            self.needs_rendering = True
        elif self.added is not None or not added:
            self.fruitless += 1
        if self.added is None:
            self.added = added


@dataclass(slots=True, kw_only=True)
class Family(Evidence):
    loads: bool  # whether its scripts can load data or more code
    samples: int = 0  # begun
    next_recheck: int = _FIRST_RECHECK
    has_menu: bool = False  # links that each of its sites has to find for itself

    def learn(self, added: set[str]) -> None:
        Evidence.learn(self, added)
        self.has_menu |= not self.loads and any("://" in each for each in added)

    @property
    def is_idle(self) -> bool:
        return self.fruitless >= _FIRST_SAMPLES and not (self.needs_rendering or self.has_menu)

    @property
    def is_undecided(self) -> bool:
        """Failed samples end the wait too, so that one slow site does not hold up the others."""
        return self.samples <= _FIRST_SAMPLES and not (self.is_idle or self.needs_rendering)

    def begin_sample(self) -> None:
        self.samples += 1
        while self.next_recheck <= self.pages:
            self.next_recheck *= 2 if self.loads else 4


@dataclass(slots=True, kw_only=True)
class Template(Evidence):
    name: str
    skipped: int = 0
    asked_at: float = -math.inf  # when Redis was last asked whether it needs rendering

    def is_due(self, family: Family) -> bool:
        if family.is_idle:  # what scripts load may differ by folder, so each is looked at once
            is_new_folder = family.loads and self.added is None and not self.fruitless
            return is_new_folder or family.pages >= family.next_recheck
        is_recheck = self.pages >= _FIRST_RECHECK and self.pages.bit_count() == 1
        return self.fruitless < _FIRST_SAMPLES or is_recheck
