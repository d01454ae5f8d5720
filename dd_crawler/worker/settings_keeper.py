"""Stores a worker's settings with its crawl, and checks for those that Redis cannot keep."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, default_settings

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.stored_settings import (
    NEEDS,
    Stored,
    change_settings,
    followed_in,
    needs_in,
)
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.persistence import (
    NEEDED,
    PIPELINES,
    PersistenceOptions,
    as_text,
    declarations,
    differences,
)
from dd_crawler.worker.runtime import Runtime

_PROXY_VARIABLES = ("http_proxy", "https_proxy")
_USES_THEM = "HTTPPROXY_ENABLED"
_UNLABELLED = "given"


class SettingsKeeper:
    def __init__(self, runtime: Runtime, crawl: Crawl) -> None:
        self._runtime = runtime
        self._crawl = crawl
        self._unset = runtime.settings.options(PersistenceOptions).unset
        self._supplied = _supplied(runtime)
        # A setting that is given as empty is no longer required.
        priority_of = runtime.crawler.settings.getpriority
        self._answered = {*self._supplied, *self._unset} | {
            name
            for name in (*NEEDED, _USES_THEM)
            if (priority_of(name) or 0) >= SETTINGS_PRIORITIES["cmdline"]
        }

    async def store(self) -> list[str]:
        """Change what this worker was given, leave the rest, and say which is which."""
        before, after = await change_settings(self._crawl, self._changed)
        self._unset = ()  # another worker may set them again
        given = {*self._supplied, *self._runtime.settings.shared_settings()}
        return differences(_described(before), _described(after), given)

    def without_unset(self, stored: Stored) -> Stored:
        return {name: value for name, value in stored.items() if name not in self._unset}

    def _changed(self, stored: Stored) -> Stored:
        self.check(stored, is_at_work=False)
        own = {
            name: as_text(value) for name, value in self._runtime.settings.shared_settings().items()
        }
        return self.without_unset(stored) | own | {NEEDS: self._supplied}

    def check(self, stored: Mapping[str, Any], *, is_at_work: bool) -> None:
        """Once at work, only a pipeline stops a worker: it may hold back what must not be kept."""
        lacking = {
            name: label
            for name, label in needs_in(stored).items()
            if name not in self._answered and (name in PIPELINES or not is_at_work)
        }
        if not lacking:
            return
        listed = ", ".join(_wanted(name, label) for name, label in lacking.items())
        raise UserError(
            f"Crawl {self._crawl.name!r} needs what Redis does not keep for a worker: give "
            f"{listed}, or go on without by -s UNSET={','.join(lacking)}"
        )


def _wanted(name: str, label: str) -> str:
    if name == _USES_THEM:
        return "its proxy in the variables http_proxy and https_proxy"
    return f"-s {name}=..." + ("" if label == _UNLABELLED else f" (it was {label!r})")


def _described(stored: Stored) -> Stored:
    return followed_in(stored) | needs_in(stored)


def _supplied(runtime: Runtime) -> dict[str, str]:
    """The needed settings that this worker has, each with its label."""
    supplied = {name: label for name in NEEDED if (label := _label(runtime, name))}
    has_proxy = any(value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES)
    if has_proxy and runtime.settings.options(NetworkOptions).httpproxy_enabled:
        supplied[_USES_THEM] = _UNLABELLED
    return supplied


def _label(runtime: Runtime, name: str) -> str:
    """Empty if the setting is at its default."""
    settings = runtime.crawler.settings
    value = settings[name]
    if f"{name}_BASE" in settings:
        parts = (part for part, order in settings.getdict(name).items() if order is not None)
        return " ".join(sorted(getattr(part, "__name__", part) for part in parts))
    if name == "DOWNLOAD_VERIFY_CERTIFICATES":
        return "" if runtime.settings.options(NetworkOptions).download_verify_certificates else "0"
    if not value or (name not in declarations() and value == getattr(default_settings, name, None)):
        return ""
    return Path(value).name if name == "PIPELINE_FILE" else _UNLABELLED
