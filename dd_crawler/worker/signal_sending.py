"""Signals that cost nothing while nobody listens.

Scrapy sends five for each page, and looking for their receivers is slow even if there are none.
"""

from collections.abc import Set
from functools import partial
from typing import Any

from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.signalmanager import SignalManager

_ANY_ID = id(dispatcher.Any)
_COUNTED = {
    signals.response_received: "response_received_count",
    signals.item_scraped: "item_scraped_count",
}


def has_receivers(manager: SignalManager, wanted: Set[object]) -> bool:
    ours = dispatcher.connections.get(id(manager.sender), ())
    return (
        not wanted.isdisjoint(ours) or dispatcher.Any in ours or _ANY_ID in dispatcher.connections
    )


def skip_unheard_signals(crawler: Crawler) -> None:
    manager: Any = crawler.signals
    send, send_async = manager.send_catch_log, manager.send_catch_log_async
    counted = {}
    if core_stats := crawler.get_extension(CoreStats):  # it would listen only to add one
        manager.disconnect(core_stats.response_received, signals.response_received)
        manager.disconnect(core_stats.item_scraped, signals.item_scraped)
        counted = _COUNTED

    # Scrapy wraps the bound method in a check of its arguments.
    add_one = partial(type(crawler.stats).inc_value, crawler.stats)

    def is_heard(signal: object) -> bool:
        if signal in counted:
            add_one(counted[signal])
        return has_receivers(manager, {signal})

    def send_if_heard(signal: object, **named: Any) -> Any:
        return send(signal, **named) if is_heard(signal) else []

    async def send_async_if_heard(signal: object, **named: Any) -> Any:
        return await send_async(signal, **named) if is_heard(signal) else []

    manager.send_catch_log, manager.send_catch_log_async = send_if_heard, send_async_if_heard
