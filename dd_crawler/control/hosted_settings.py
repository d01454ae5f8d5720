"""Which of a server's settings reach the crawls that it runs for its callers."""

from dataclasses import fields
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, Settings

from dd_crawler.browser.options import RenderOptions
from dd_crawler.documents.options import DocumentOptions
from dd_crawler.focus.options import FocusOptions
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.options.scope import ScopeOptions

_PASSED_ON = (
    *(RedisOptions, NetworkOptions, PolitenessOptions, ScopeOptions),
    *(RenderOptions, DocumentOptions, FocusOptions),
)
# The child reads the project's settings too, which may hold the operator's logins and stores.
_EMPTIED = (
    *("LOGIN_CREDENTIALS", "AUTOLOGIN_URL", "HTTPAUTH_USER", "HTTPAUTH_PASS"),
    *("GRPC_ADDR", "FILES_STORE", "WARC_FILE"),
)
_MOST_QUEUED = 200_000  # bounds the crawl's share of Redis


def settings_for_run(settings: Settings, crawl_name: str) -> dict[str, Any]:
    names = [declared.name.upper() for group in _PASSED_ON for declared in fields(group)]
    typed = [name for name in names if settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]]
    return {
        **{name: settings[name] for name in typed},
        **{name: "" for name in _EMPTIED if settings.get(name)},
        "TRUST_SEEDS": False,
        "QUEUE_MAX_URLS": _MOST_QUEUED,
        # The default list is shared by all crawls of a spider, and is the operator's.
        "REDIS_START_URLS_KEY": f"{crawl_name}:start_urls",
    }
