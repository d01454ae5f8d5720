"""Every setting, declared once with its type, default and meaning, in groups.

Validation, Scrapy's defaults and docs/settings.md all come from these declarations. The core's
groups are in this folder, and a feature's are in the `options.py` of its own.
"""

import importlib
import pkgutil
from functools import cache

from dd_crawler.options.declare import OptionGroup

# A feature is registered here and nowhere else. Its options name its Scrapy components.
FEATURES = (
    "browser",
    "dedup",
    "documents",
    "focus",
    "login",
    "media",
    "monitoring",
    "refresh",
    "scraping",
    "sitemaps",
    "url_store",
)


@cache
def option_groups() -> list[type[OptionGroup]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    for feature in FEATURES:
        importlib.import_module(f"dd_crawler.{feature}.options")
    return sorted(OptionGroup.__subclasses__(), key=lambda group: (group.order, group.__name__))
