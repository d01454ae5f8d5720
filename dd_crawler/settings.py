"""Scrapy's settings for this project. dd-crawler's own are declared in options/."""

from dataclasses import fields

from scrapy.settings import default_settings

from dd_crawler.options import option_groups

BOT_NAME = "dd-crawler"
SPIDER_MODULES = [
    "dd_crawler.spiders",
    *(m for group in option_groups() for m in group.spider_modules),
]
COMMANDS_MODULE = "dd_crawler.commands"
SCHEDULER = "dd_crawler.scheduler.Scheduler"
ADDONS = {"dd_crawler.extensions.addon.Addon": 0}
ASYNCIO_EVENT_LOOP = "uvloop.Loop"

# Both would run arbitrary Python for whoever reaches their ports.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

FEED_MODE = "append"
FEED_EXPORT_ENCODING = "utf-8"
FEED_STORAGES = dict.fromkeys(("", "file", "gzip"), "dd_crawler.extensions.feeds.local.FileStorage")
FEED_EXPORTERS = {
    **dict.fromkeys(
        ("jl", "jsonl", "jsonlines"), "dd_crawler.extensions.feeds.formats.JsonLinesExporter"
    ),
    "csv": "dd_crawler.extensions.feeds.formats.CsvExporter",
    "xml": "dd_crawler.extensions.feeds.formats.XmlExporter",
}
UPLOAD_TIMEOUT = 60  # of silence; Scrapy would wait for ever

LOG_LEVEL = "INFO"
LOG_LEVELS = {"scrapy": "WARNING"}  # until the user asks for a level; see the add-on
LOG_FORMAT = "%(asctime)s %(levelname)s: %(message)s"
LOG_FORMATTER = "dd_crawler.extensions.logs.Formatter"
LOG_VERSIONS: list[str] = []

# Where Scrapy has a setting of the same name, our default replaces its own.
globals().update(
    (declared.name.upper(), declared.metadata["default"])
    for group in option_groups()
    for declared in fields(group)
    if getattr(default_settings, declared.name.upper(), None) is not None
)
