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
_RENDERS_FOR_MENUS = 20  # after the last that brought a new link


@dataclass(slots=True)
class Evidence:
    needs_rendering: bool = False
    pages: int = 0
    fruitless: int = 0  # samples in a row that added nothing new
    added: set[str] | None = None  # links and words outside menus; None before a sample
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
    has_links: bool = False  # a sample has added some

    @property
    def is_idle(self) -> bool:
        is_each_sites_own = self.has_links and not self.loads  # others' samples show other links
        return self.fruitless >= _FIRST_SAMPLES and not (self.needs_rendering or is_each_sites_own)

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
    menu: set[str] | None = None  # the first sample's new links in menus
    renders_left: int = 0  # of those that follow a new link in a menu

    def learn_of_menu(self, new_links: set[str]) -> None:
        """A menu that differs by page, as a manual's tree does, matters only for the links that
        the crawl lacks. So pages are rendered for as long as they bring some."""
        if self.menu is None:
            self.menu = new_links
        elif not new_links <= self.menu:
            self.renders_left = _RENDERS_FOR_MENUS

    def is_undecided(self, family: Family) -> bool:
        """Whether it lacks its first samples."""
        if self.needs_rendering or self.renders_left:
            return False
        if family.is_idle:  # what scripts load may differ by folder, so each is looked at once
            return family.loads and not self.fruitless
        return self.fruitless < _FIRST_SAMPLES

    def is_due(self, family: Family) -> bool:
        if self.renders_left or self.is_undecided(family):
            return True
        if family.is_idle:
            return family.pages >= family.next_recheck
        return self.pages >= _FIRST_RECHECK and self.pages.bit_count() == 1
