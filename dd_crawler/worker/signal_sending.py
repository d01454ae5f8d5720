"""Signals that cost nothing while nobody listens.

Scrapy sends five for each page, and looking for their receivers is slow even if there are none.
"""

from functools import partial
from typing import Any

from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats

_COUNTED = {
    signals.response_received: "response_received_count",
    signals.item_scraped: "item_scraped_count",
}


def skip_unheard_signals(crawler: Crawler) -> None:
    manager: Any = crawler.signals
    send, send_async = manager.send_catch_log, manager.send_catch_log_async
    our_id, any_id, counted = id(manager.sender), id(dispatcher.Any), {}
    if core_stats := crawler.get_extension(CoreStats):  # it would listen only to add one
        manager.disconnect(core_stats.response_received, signals.response_received)
        manager.disconnect(core_stats.item_scraped, signals.item_scraped)
        counted = _COUNTED

    # Scrapy wraps the bound method in a check of its arguments.
    add_one = partial(type(crawler.stats).inc_value, crawler.stats)
    receivers, anything = dispatcher.connections, dispatcher.Any

    def is_heard(signal: object) -> bool:
        if signal in counted:
            add_one(counted[signal])
        ours = receivers.get(our_id, ())
        return signal in ours or anything in ours or any_id in receivers

    def send_if_heard(signal: object, **named: Any) -> Any:
        return send(signal, **named) if is_heard(signal) else []

    async def send_async_if_heard(signal: object, **named: Any) -> Any:
        return await send_async(signal, **named) if is_heard(signal) else []

    manager.send_catch_log, manager.send_catch_log_async = send_if_heard, send_async_if_heard
