"""PIPELINE_FILE: a user's function that changes or drops items."""

import asyncio
import inspect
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
from dd_crawler.worker.feature import Component

Item = dict[str, Any]


class FilePipeline(Component):
    """The file's code has one thread to itself: it may block, and it needs no locks."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._path = Path(self._settings.options(OutputOptions).pipeline_file).expanduser()
        self._thread = ThreadPoolExecutor(1, "pipeline")
        self._function = self._thread.submit(_load, self._path).result()

    async def process_item(self, item: Item) -> Item:
        """An error fails the page: stored unchanged, it would hold what the function hides."""
        try:
            result = await asyncio.wrap_future(self._thread.submit(self._call, item))
            if inspect.isawaitable(result):
                result = await result
        except DropItem:
            result = None
        if result is None:
            raise DropItem(f"by {self._path}", log_level="DEBUG")  # Scrapy logs the whole item
        if not isinstance(result, dict):
            raise TypeError(f"process_item gave a {type(result).__name__}: return a dict")
        return result

    def _call(self, item: Item) -> Any:
        try:
            return self._function(item)
        except StopIteration as error:  # asyncio cannot pass it on
            raise RuntimeError(repr(error)) from error

    def close_spider(self) -> None:
        self._thread.shutdown(wait=False)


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
