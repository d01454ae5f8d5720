"""What the scheduler needs of Scrapy's engine that has no public interface.

setup.py bounds Scrapy's version for the sake of this module.
"""

from collections.abc import Callable

from scrapy import Request
from scrapy.core.engine import ExecutionEngine


def wake(engine: ExecutionEngine) -> None:
    """Have the engine ask for requests now, and not at its next 5-second beat."""
    if engine._slot:
        engine._slot.nextcall.schedule()


def is_starting(engine: ExecutionEngine) -> bool:
    """Whether the spider's `start` may still yield."""
    return engine._start is not None


def is_dropping_requests(engine: ExecutionEngine) -> bool:
    return engine._stop_mode == "fast"


def call_when_processed(engine: ExecutionEngine, listener: Callable[[Request], None]) -> None:
    """Call `listener` once all that a request led to has reached the scheduler and the feeds.

    No signal marks that moment: a callback's output is processed after the callback returns.
    """
    slot = engine._slot
    assert slot
    remove_request = slot.remove_request

    def remove_and_tell(request: Request) -> None:
        listener(request)
        remove_request(request)

    slot.remove_request = remove_and_tell  # type: ignore[method-assign]
