"""Checks every setting before anything starts."""

import logging
from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from scrapy.utils.misc import load_object

from dd_crawler.errors import RedisUnusableError, UserError
from dd_crawler.options import option_groups

_COMPONENTS = ("ITEM_PIPELINES", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")


class Addon:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        logging.getLogger("scrapy.crawler").addFilter(_hides_settings)
        for name in ("scrapy.core.scraper", "scrapy.core.engine", "dd_crawler"):
            logging.getLogger(name).addFilter(_is_not_redis_failing)
        for group in option_groups():
            group.read(settings)
            group.update_settings(settings)
        _check_components(settings)
        if (settings.getpriority("LOG_LEVEL") or 0) > SETTINGS_PRIORITIES["project"]:
            settings["LOG_LEVELS"].set("scrapy", "DEBUG", "project")
        if _is_one_off(self._crawler):
            settings.set("SCHEDULER", "scrapy.core.scheduler.Scheduler", "project")


def _check_components(settings: Settings) -> None:
    for name in _COMPONENTS:
        for path, order in settings.getdict(name).items():
            if order is None:
                continue
            if not isinstance(order, int | float):
                raise UserError(f"{name} gives {path} the order {order!r}: give a number, or null")
            try:
                load_object(path)
            except (ImportError, NameError, ValueError) as error:
                raise UserError(
                    f"Cannot load {path} of {name} ({error}): check the name, and that its "
                    "folder is in PYTHONPATH"
                ) from None


def _is_one_off(crawler: Crawler) -> bool:
    """Scrapy's `fetch`, `view`, `parse` and `shell` must not take the URLs of a spider's crawl."""
    is_shell = crawler.settings.getpriority("DUPEFILTER_CLASS") == SETTINGS_PRIORITIES["command"]
    return is_shell or crawler.spidercls.start.__module__.startswith("scrapy.commands")


def _is_not_redis_failing(record: logging.LogRecord) -> bool:
    """The worker ends with that error in one line, so no page in progress need log it."""
    return not (record.exc_info and isinstance(record.exc_info[1], RedisUnusableError))


def _hides_settings(record: logging.LogRecord) -> bool:
    """Scrapy would list the settings that were given, passwords and keys among them."""
    return not str(record.msg).startswith("Overridden settings")
