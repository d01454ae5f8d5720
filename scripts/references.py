"""Writes docs/settings.md and docs/commands.md from the declarations in the code."""

import argparse
import importlib
import pkgutil
from dataclasses import fields
from pathlib import Path

from scrapy.settings import Settings

from dd_crawler import commands
from dd_crawler.options import option_groups
from dd_crawler.options.persistence import is_followed

DOCS = Path(__file__).parents[1] / "docs"
SETTINGS_HEAD = """# Settings

Give a setting as `-s NAME=VALUE`. A list is separated by commas or written as JSON. Scrapy's own
settings for logs, feeds and components work too.

A setting marked *shared* belongs to the crawl: a value that any worker is given is stored in Redis,
and workers that are given none follow it. See [what a crawl keeps](running.md#what-a-crawl-keeps).

`make docs` writes this page from `dd_crawler/options/`.
"""
COMMANDS_HEAD = """# Commands

`dd-crawler` alone lists these commands. Scrapy's own work too, and in the checkout `scrapy` has
them all. Each takes `-s NAME=VALUE` for [settings](settings.md), and `--help`. Bad input gives one
line on standard error and a non-zero exit status.

`make docs` writes this page from `dd_crawler/commands/`.
"""


def _cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def _shown(default):
    if isinstance(default, tuple):
        return ", ".join(f"`{value}`" for value in default)
    return (
        ""
        if default in ("", {}, None)
        else f"`{+default if isinstance(default, bool) else default}`"
    )


def settings_page():
    lines = [SETTINGS_HEAD]
    for group in option_groups():
        title, _, about = group.__doc__.partition("\n")
        lines += [f"## {title.rstrip('.')}\n", *([f"{_cell(about)}\n"] if about.strip() else [])]
        lines += ["| setting | default | meaning |", "|---|---|---|"]
        for declared in fields(group):
            about = declared.metadata
            meaning = _cell(about["meaning"]) + " *Shared.*" * is_followed(declared.name.upper())
            lines.append(f"| `{declared.name.upper()}` | {_shown(about['default'])} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def commands_page():
    lines = [COMMANDS_HEAD]
    for module in pkgutil.iter_modules(commands.__path__):
        kind = getattr(
            importlib.import_module(f"{commands.__name__}.{module.name}"), "Command", None
        )
        if kind is None:
            continue
        command, parser = (
            kind(),
            argparse.ArgumentParser(add_help=False, conflict_handler="resolve"),
        )
        command.settings = Settings()
        command.add_options(parser)
        lines.append(f"## {module.name}\n\n    dd-crawler {module.name} {command.syntax()}\n")
        lines += [f"{_cell(paragraph)}\n" for paragraph in command.long_desc().split("\n\n")]
        groups = [group for group in parser._action_groups if group.title != "Global Options"]
        options = [action for group in groups for action in group._group_actions]
        if options:
            lines += ["| option | meaning |", "|---|---|"]
            for action in options:
                value = (
                    ""
                    if action.nargs == 0
                    else action.metavar or "|".join(action.choices or ["VALUE"])
                )
                if isinstance(value, tuple):
                    value = " ".join(value)
                spelling = _cell(f"{', '.join(action.option_strings)} {value}")
                lines.append(f"| `{spelling}` | {_cell((action.help or '') % vars(action))} |")
            lines.append("")
    return "\n".join(lines)


PAGES = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
