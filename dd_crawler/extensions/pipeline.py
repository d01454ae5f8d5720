"""PIPELINE_FILE: a user's function that changes or drops items."""

import asyncio
import copy
import inspect
import logging
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from dd_crawler.errors import UserError
from dd_crawler.options.output import OutputOptions
from dd_crawler.worker.context import Component

logger = logging.getLogger("dd_crawler")
Item = dict[str, Any]
_LOGGED_ERRORS = 3


class FilePipeline(Component):
    """The file's code has one thread to itself: it may block, and it needs no locks."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._path = Path(self._context.options(OutputOptions).pipeline_file).expanduser()
        self._thread = ThreadPoolExecutor(1, "pipeline")
        self._function = self._thread.submit(_load, self._path).result()
        self._errors = 0

    async def process_item(self, item: Item) -> Item:
        try:
            # A copy, so that a function that breaks half-way leaves the item as it was.
            result = await asyncio.wrap_future(self._thread.submit(self._call, copy.deepcopy(item)))
            if inspect.isawaitable(result):
                result = await result
            if not (result is None or isinstance(result, dict)):
                raise TypeError(f"process_item gave a {type(result).__name__}: return a dict")
        except DropItem:
            result = None
        except Exception as error:
            return self._marked(item, error)
        if isinstance(result, dict):
            return result
        raise DropItem(f"by {self._path}", log_level="DEBUG")  # Scrapy logs the whole item

    def _call(self, item: Item) -> Any:
        try:
            return self._function(item)
        except (StopIteration, SystemExit) as error:  # asyncio cannot pass these on as errors
            raise RuntimeError(repr(error)) from error

    def _marked(self, item: Item, error: Exception) -> Item:
        self._errors += 1
        self._context.count("pipeline/errors")
        if self._errors <= _LOGGED_ERRORS:
            logger.error(
                "%s failed on %s. Such items are stored unchanged, with metadata.pipeline_error",
                *(self._path, item.get("url")),
                exc_info=error,
            )
        item.setdefault("metadata", {})["pipeline_error"] = type(error).__name__
        return item

    def close_spider(self) -> None:
        self._thread.shutdown(wait=False)
        if self._errors:
            logger.warning("Items on which %s failed: %d", self._path, self._errors)


def _load(path: Path) -> Callable[[Item], Any]:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise UserError(
            f"Cannot read PIPELINE_FILE {path} ({error.strerror}): check the path"
        ) from None
    module = sys.modules["dd_pipeline"] = ModuleType("dd_pipeline")
    module.__file__ = str(path)
    sys.path.append(str(path.absolute().parent))  # for the modules beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        cause = " ".join(f"{type(error).__name__}: {error}{''.join(lines[-1:])}".split())
        raise UserError(
            f"Cannot load PIPELINE_FILE {path} ({cause}): correct it, and save it as UTF-8"
        ) from None
    function: Any = getattr(module, "process_item", None)
    try:
        inspect.signature(function).bind({})
    except TypeError:
        raise UserError(
            f"PIPELINE_FILE {path} has no function to call: define `process_item(item)`"
        ) from None
    return function  # type: ignore[no-any-return]
