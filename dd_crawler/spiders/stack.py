"""The Scrapy components that our spiders run on."""

from scrapy.settings import BaseSettings

from dd_crawler.options import option_groups
from dd_crawler.options.declare import Components

_SETTINGS = {
    "DOWNLOADER": "dd_crawler.handlers.downloader.Downloader",
    "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
    "RESPONSE_MAX_ACTIVE_SIZE": 0,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    "CONCURRENT_ITEMS": 1,
}
# These replace Scrapy's base lists. The frontier and the HTTP client do the work of the stock
# middlewares for less, and crawled links must reach no file, data, ftp or s3 handler.
_BASE: Components = {
    "DOWNLOAD_HANDLERS": dict.fromkeys(("http", "https"), "dd_crawler.handlers.http.HttpHandler"),
    "DOWNLOADER_MIDDLEWARES": {"dd_crawler.middleware.outcome.OutcomeMiddleware": 50},
    "SPIDER_MIDDLEWARES": {},
    "EXTENSIONS": {
        "scrapy.extensions.corestats.CoreStats": 0,
        "dd_crawler.extensions.feeds.CheckedExporter": 0,
    },
}
# Stock components that are loaded only if a setting with that beginning is given.
_ON_REQUEST = (
    ("CLOSESPIDER_", "EXTENSIONS", "scrapy.extensions.closespider.CloseSpider", 0),
    ("MEMUSAGE_", "EXTENSIONS", "scrapy.extensions.memusage.MemoryUsage", 0),
    (
        "HTTPCACHE_",
        "DOWNLOADER_MIDDLEWARES",
        "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware",
        900,
    ),
    (
        "HTTPAUTH_",
        "DOWNLOADER_MIDDLEWARES",
        "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware",
        300,
    ),
)


def use_our_stack(settings: BaseSettings) -> None:
    """Users' own middlewares, pipelines and extensions are merged with these as usual."""
    for name, value in _SETTINGS.items():
        if not settings.getpriority(name):
            settings.set(name, value, "project")
    lists = {name: dict(components) for name, components in _BASE.items()}
    for group in option_groups():
        for name, components in group.read(settings).components().items():
            lists.setdefault(name, {}).update(components)
    given = [str(name) for name in settings if settings.getpriority(name)]
    for beginning, name, path, order in _ON_REQUEST:
        if any(setting.startswith(beginning) for setting in given):
            lists[name][path] = order
    for name, components in lists.items():
        if f"{name}_BASE" in settings:
            settings[f"{name}_BASE"].clear()
            settings[f"{name}_BASE"].update(components, "default")
        else:
            settings[name].update(components, "default")
