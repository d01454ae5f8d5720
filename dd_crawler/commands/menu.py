"""What `dd-crawler` says when it is given no command, or one that it does not have."""

import os
import pkgutil
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import scrapy.cmdline
import scrapy.commands

_GROUPS = {
    "Crawl": ("run", "export", "scrape", "crawl"),
    "Watch": ("serve", "queue_stats", "response_stat", "missing", "fate"),
    "Steer": ("add_seeds", "pause", "resume", "ban", "retry", "login", "reset"),
    "Focus": ("label", "explain", "train"),
    "Set up and connect": ("doctor", "mcp", "url_store"),
}
COMMANDS = [name for names in _GROUPS.values() for name in names]
_HEAD = """Usage: dd-crawler <command> [options]

  dd-crawler run https://example.org --topic "solar power at home" --max-pages 500
"""
_FOOT = """`dd-crawler <command> --help` says more. A command's [crawl] is the name that `run`
prints, and may be left out if there is one crawl. Scrapy's own commands work too."""


def command_line(words: list[str]) -> list[str]:
    """The words for Scrapy to run. Exits if they name no command."""
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    if words[:1] in (["--version"], ["-V"], ["version"]):
        from importlib.metadata import version

        print(f"dd-crawler {version('dd-crawler')} on Scrapy {scrapy.__version__}")
        sys.exit()
    if not words or words[0] in ("-h", "--help"):
        print(_menu())
        sys.exit()
    scrapys = [module.name for module in pkgutil.iter_modules(scrapy.commands.__path__)]
    if words[0] not in (*COMMANDS, "response_stats", *scrapys):
        sys.exit(f"Error: There is no command {words[0]!r}: {_advice(words[0])}")
    return words


class _Commands:
    """Our commands by name, each imported when it is asked for."""

    def __contains__(self, name: str) -> bool:
        return name in COMMANDS

    def __getitem__(self, name: str) -> Any:
        return import_module(f"{__package__}.{name}").Command()


def load_on_demand(name: str) -> None:
    """To run one of our commands, Scrapy would import all of them, and its own."""
    if name in COMMANDS and os.environ["SCRAPY_SETTINGS_MODULE"] == "dd_crawler.settings":
        import_module(f"{__package__}.{name}")
        vars(scrapy.cmdline)["_get_commands_dict"] = lambda *_, **__: _Commands()


def _advice(word: str) -> str:
    if word.startswith("-"):
        return "give the command first, and its options after it"
    if "." in word or "/" in word:
        return "to crawl it, put `run` before it"
    close = get_close_matches(word.lower(), COMMANDS, 1)
    return f"did you mean {close[0]}?" if close else "`dd-crawler --help` lists them"


def _menu() -> str:
    lines = [_HEAD]
    for title, names in _GROUPS.items():
        lines.append(title)
        for name in names:
            lines.append(f"  {name:14} {_Commands()[name].short_desc()}")
        lines.append("")
    return "\n".join([*lines, _FOOT])
