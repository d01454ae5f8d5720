"""The settings in force in one worker: its own, and those that it inherits from its crawl."""

from functools import cache, cached_property
from typing import Any, Protocol, TypeVar, cast

from scrapy.settings import SETTINGS_PRIORITIES, Settings

from dd_crawler.options.declare import OptionGroup
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.persistence import declarations, is_followed
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.scope.bans import stored_bans
from dd_crawler.scope.links import LinkFilter

Group = TypeVar("Group", bound=OptionGroup)


class OptionsReader(Protocol):
    def __call__(self, group: type[Group], /) -> Group: ...


class EffectiveSettings:
    def __init__(self, scrapys: Settings) -> None:
        self._scrapys = scrapys
        self._inherited: dict[str, Any] = {}
        self._read_group = cache(lambda group: group.read(self))
        # Cheap to call. Shared settings may change as the crawl runs, so ask each time.
        self.options = cast("OptionsReader", self._read_group)

    def get(self, name: str) -> Any:
        """A setting's value here: this worker's own if it was given one, else the crawl's."""
        return self._inherited[name] if name in self._inherited else self._scrapys.get(name)

    def is_given(self, name: str, default: Any) -> bool:
        settings = self._scrapys
        priority = settings.getpriority(name) or 0
        return priority > SETTINGS_PRIORITIES["project"] or (
            priority > 0 and settings[name] != default
        )

    def shared_settings(self) -> dict[str, Any]:
        """Those of this worker's own settings that the whole crawl is to follow."""
        return {
            name: self._scrapys[name]
            for name, declared in declarations().items()
            if is_followed(name)
            and self._scrapys[name] is not None
            and self.is_given(name, declared.metadata["default"])
        }

    def inherit(self, shared: dict[str, Any]) -> None:
        """Whatever Redis holds, it sets no path, program or server."""
        own = self.shared_settings()
        self._inherited = {
            name: value
            for name, value in shared.items()
            if name not in own and (is_followed(name) or name not in declarations())
        }
        self._read_group.cache_clear()
        vars(self).pop("link_filter", None)

    @cached_property
    def link_filter(self) -> LinkFilter:
        return LinkFilter(
            self.options(ScopeOptions),
            reaches_onions=self.options(NetworkOptions).reaches_onions,
            banned=stored_bans(self._inherited.get("BANNED_URLS", ())),
        )
