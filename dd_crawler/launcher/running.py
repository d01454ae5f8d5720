"""`run` for a Python caller: a folder and a Redis that may be temporary, and its ending as data."""

import asyncio
import os
import secrets
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from xxhash import xxh3_64_hexdigest

from dd_crawler.commands.base import CommandMixin
from dd_crawler.commands.run import Command
from dd_crawler.errors import UserError
from dd_crawler.export.disk import unwritable
from dd_crawler.frontier.connection import is_named
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.overview import Overview
from dd_crawler.frontier.private_server import PrivateServer
from dd_crawler.frontier.reasons import reason_named
from dd_crawler.launcher.events import Events
from dd_crawler.launcher.keywords import Keywords, text_of
from dd_crawler.library.background import Ending
from dd_crawler.library.stored import SavedCursor
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.reports.wording import counted
from dd_crawler.runner.listener import RunListener
from dd_crawler.runner.supervisor import NoPagesError


def run(
    command: CommandMixin,
    keywords: Keywords,
    seeds: list[str],
    options: dict[str, Any],
    temporary: Path | None,
    events: Events,
) -> None:
    assert isinstance(command, Command) and command.settings
    if temporary:
        if needy := [name for name in ("files", "warc", "refresh") if options.get(name)]:
            raise UserError(f"{needy[0]} needs a folder that stays: give output too")
        options["output"] = str(temporary)
    if not text_of("output", options["output"]):
        raise UserError("output is empty: name a folder, or leave it out")
    if isinstance(options.get("examples"), list):
        options["examples"] = _list_of_examples(options["examples"], Path(options["output"]))
    opts = keywords.parse(options)
    command.process_options(seeds, opts)
    redis = command.options(RedisOptions)
    if temporary and not is_named(redis):
        server = PrivateServer(temporary / ".redis", redis.redis_maxmemory_mb)
        command.settings.set("REDIS_URL", f"unix://{quote(asyncio.run(server.join()))}", "cmdline")
        os.environ["DD_CRAWLER_KEY"] = secrets.token_hex()  # or a login would leave a key file
    # A crawl that the caller has named may be shared with other machines.
    is_shared = bool(opts.CRAWL_NAME or command.options(CrawlOptions).crawl_name)
    listener = _Listener(events, bool(temporary), is_named(redis) and not is_shared)
    try:
        command.execute(seeds, opts, listener)
    except NoPagesError:
        raise UserError(f"{listener.summary} Check the seeds.") from None


def _list_of_examples(examples: list[Any], folder: Path) -> str:
    """A file in the folder, as a resumed crawl reads it again."""
    lines = []
    for example in examples:
        text = text_of("examples", example)
        path = os.path.expanduser(text.removeprefix("-"))  # noqa: PTH111, as Path refuses long URLs
        is_file = os.path.exists(path)  # noqa: PTH110
        lines.append(f"{'-' * text.startswith('-')}{Path(path).absolute()}" if is_file else text)
    content = "\n".join(lines).encode(errors="replace")
    file = folder.expanduser() / f".examples-{xxh3_64_hexdigest(content)}.txt"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise unwritable(file, error) from None
    return str(file)


class _Listener(RunListener):
    def __init__(self, events: Events, is_temporary: bool, has_own_crawl: bool) -> None:
        self.wants_report = not is_temporary
        self.summary = ""
        self._events = events
        self._deletes_crawl = is_temporary and has_own_crawl

    def on_warning(self, text: str) -> None:
        self._events.warn(text)

    def on_opened(self, crawl: Crawl, folder: Path) -> None:
        SavedCursor(folder).open_for(crawl.id)
        self._events.send("name", crawl.name)
        self._events.send("folder", str(folder.absolute()))

    async def on_ended(self, crawl: Crawl, overview: Overview) -> None:
        ending = ending_of(overview)
        self.summary = ending.summary
        self._events.send("ending", asdict(ending))
        if self._deletes_crawl:
            await delete_crawl(crawl.connection, crawl.name)


def ending_of(overview: Overview) -> Ending:
    missing: dict[str, int] = {}
    left_out: dict[str, int] = {}
    for reason, count in overview.missing.most_common():
        is_rule = reason_named(reason.partition("/")[0]).is_rule
        (left_out if is_rule else missing)[reason] = count
    stored, queued = overview.items, overview.queued + overview.leased
    summary = f"Stored {counted(stored, 'page')}" if stored else "No page could be crawled"
    summary += f", with {counted(queued, 'URL')} still queued." if queued else "."
    summary += _sentence("Missing", missing) + ("" if stored else _sentence("Left out", left_out))
    is_complete = bool(overview.done) and not (queued or missing)
    return Ending(summary, stored, queued, missing, left_out, is_complete)


def _sentence(title: str, counts: dict[str, int]) -> str:
    parts = []
    for reason, count in Counter(counts).most_common(8):
        kind, _, cause = reason.partition("/")
        parts.append(f"{counted(count, 'URL')} {reason_named(kind).words} ({cause or kind})")
    return f" {title}: {', '.join(parts)}{', and more' * (len(counts) > 8)}." if parts else ""
