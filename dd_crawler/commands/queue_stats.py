import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import OnCrawl
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.connection import Connection


class Command(OnCrawl, ScrapyCommand):
    """Show a crawl's queues, workers and outcomes."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-o", "--output", metavar="FILE", help="also write JSON, with every site"
        )
        parser.add_argument("--top", type=int, default=10, metavar="N", help="sites to print (10)")

    async def act(
        self, connection: "Connection", name: str, args: list[str], opts: argparse.Namespace
    ) -> None:
        from dd_crawler.frontier.crawl import Crawl
        from dd_crawler.frontier.overview import statistics

        stats = await statistics(
            await Crawl.find(connection, name), None if opts.output else max(opts.top, 1)
        )
        _print(name, stats, opts.top)
        if opts.output:
            path = Path(opts.output)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(orjson.dumps(stats, option=orjson.OPT_APPEND_NEWLINE))
            except OSError as error:
                raise UserError(
                    f"Cannot write {path} ({error.strerror}): choose another path"
                ) from None


def _logins(logins: dict[str, Any]) -> list[tuple[str, str]]:
    """Failures come first, since they need the user."""
    rows = []
    for site, login in sorted(logins.items(), key=lambda pair: pair[1]["state"] != "failed"):
        renewals = f"renewals: {login['logins'] - 1}" if login["logins"] > 1 else ""
        detail = login["reason"] or renewals
        rows.append((site, f"{login['state']} ({detail})" if detail else login["state"]))
    return rows


def _print(name: str, stats: dict[str, Any], top: int) -> None:
    print(f"Crawl {name}{' (paused)' if stats['paused'] else ''}")
    print(f"  queued        {stats['len']} on {stats['n_domains']} sites")
    print(f"  leased        {stats['leased']}")
    print(f"  done          {stats['done']}, with {stats['items']} items")
    print(f"  live workers  {len(stats['workers'])}")
    queues = [
        (site, f"best score {score:.3f}, {count} queued")
        for site, score, count in stats["queues"][:top]
    ]
    for title, rows in (
        ("Top sites", queues),
        (
            f"Relevant sites ({stats['n_relevant_domains']})",
            [(s, f"{w:.2f}") for s, w in stats["relevant_domains"][:top]],
        ),
        ("Outcomes", list(stats["outcomes"].items())),
        ("Links dropped", list(stats["dropped"].items())),
        ("Login forms", [(s, form["url"]) for s, form in stats["login_forms"].items()][:top]),
        ("Logins", _logins(stats["logins"])[:top]),
        ("Escalations to a browser", list(stats["escalations"].items())[:top]),
    ):
        if rows:
            width = max(len(label) for label, _ in rows)
            print(f"\n{title}", *(f"  {label:{width}}  {value}" for label, value in rows), sep="\n")
