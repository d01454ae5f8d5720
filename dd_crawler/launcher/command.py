"""Carries out a caller's request with the command's own parser, checks and code."""

import argparse
import gc
import logging
import os
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dd_crawler.errors import UserError
from dd_crawler.launcher.events import Events
from dd_crawler.launcher.keywords import Keywords, text_of

if TYPE_CHECKING:
    from dd_crawler.commands.base import CommandMixin

_KEEP_THE_LOG = "give output, and see the log in that folder"


def load(name: str) -> tuple["CommandMixin", Keywords]:
    from scrapy.utils.project import get_project_settings

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    command = import_module(f"dd_crawler.commands.{name}").Command()
    command.settings = get_project_settings()
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    command.add_options(parser)
    return command, Keywords(name, parser)


def execute(request: dict[str, Any], temporary: Path | None, events: Events) -> int:
    """Gives the exit status. `temporary` is the folder of a run that was given none."""
    name, options = request["command"], request["options"]
    gc.disable()  # as in __main__.py
    command, keywords = load(name)
    gc.freeze()
    gc.enable()
    try:
        arguments = [text_of("the first argument", given) for given in request["arguments"]]
        if name == "run":
            from dd_crawler.launcher.running import run

            run(command, keywords, arguments, options, temporary, events)
            return command.exitcode
        opts = keywords.parse(options)
        command.process_options(arguments, opts)
        logging.root.addHandler(_WarningSender(events))
        if name == "scrape":
            from dd_crawler.launcher.scraping import serve

            serve(command, opts, request["descriptor"])
        elif arguments:
            opts.output = "-"
            command.execute(arguments, opts)
        else:
            raise UserError("There is nothing to read: give an output folder, or files of items")
    except (UserError, SystemExit) as error:
        if isinstance(error, SystemExit) and not isinstance(error.code, str):
            raise
        message = keywords.reword(str(error).removeprefix("Error: ")[:4000])
        if temporary:
            message = re.sub(f"see {re.escape(str(temporary))}\\S*", _KEEP_THE_LOG, message)
        events.send("error", message)
        return 1
    return command.exitcode


class _WarningSender(logging.Handler):
    def __init__(self, events: Events) -> None:
        super().__init__(logging.WARNING)
        self._events = events

    def emit(self, record: logging.LogRecord) -> None:
        self._events.warn(record.getMessage())
