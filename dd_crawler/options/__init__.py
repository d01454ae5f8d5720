"""Every setting, declared once with its type, default and meaning: one module a topic.

Validation, Scrapy's defaults and docs/settings.md all come from these declarations.
"""

import importlib
import pkgutil
from functools import cache

from dd_crawler.options.declare import Options


@cache
def topics() -> list[type[Options]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(Options.__subclasses__(), key=lambda topic: (topic.order, topic.__name__))
