"""Printing the pages as they are crawled, for a pipe."""

import contextlib
import os
import sys

import orjson

from dd_crawler.runner.plan import Plan
from dd_crawler.runner.tail import FileTail


class UrlPrinter:
    """A line is a page's order, depth and URL, with tabs between. Its item is on disk by then."""

    def __init__(self, plan: Plan, pages_before: int) -> None:
        self._logs = [FileTail(plan.file_of(n + 1, ".log.jl")) for n in range(plan.workers)]
        self._order = pages_before

    def print_new_pages(self) -> bool:
        """False if the reader has left, as `head` does."""
        while lines := [line for log in self._logs for line in log.new_lines()]:
            pages = []
            for line in lines:
                with contextlib.suppress(orjson.JSONDecodeError):  # torn by a kill
                    entry = orjson.loads(line)
                    if entry["outcome"] == "success" and entry["reason"] != "links_only":
                        pages.append((entry["time"], entry["depth"], entry["url"]))
            numbered = enumerate(sorted(pages), self._order + 1)
            self._order += len(pages)
            try:
                sys.stdout.write("".join(f"{n}\t{page[1]}\t{page[2]}\n" for n, page in numbered))
                sys.stdout.flush()
            except BrokenPipeError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return False
        return True
