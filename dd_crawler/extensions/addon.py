"""Checks every setting before anything starts."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from scrapy.utils.spider import DefaultSpider

from dd_crawler.options import topics


class Addon:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        for topic in topics():
            topic.read(settings)
        if (settings.getpriority("LOG_LEVEL") or 0) > SETTINGS_PRIORITIES["project"]:
            settings["LOG_LEVELS"].set("scrapy", "DEBUG", "project")
        if self._crawler.spidercls is DefaultSpider:  # `fetch`, `shell` and `view` need no Redis
            settings.set("SCHEDULER", "scrapy.core.scheduler.Scheduler", "project")
