"""The one error that is shown to users without a traceback, and those that nobody expects."""

import asyncio
from types import TracebackType


class UserError(Exception):
    """A problem that the user can mend. The message is one line: the cause, then the fix."""


class RedisUnusableError(UserError):
    """Every later call to Redis raises it too, so the worker's loop meets it and stops."""


class PanicError(Exception):
    """Stands for an error that `except Exception` would miss, which is its `__cause__`."""


class Contained:
    """`with Contained():` in a task turns a library's panic, `sys.exit` and the like into
    PanicError. Only what is meant to stop the task itself passes as it is."""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error and not isinstance(error, Exception):
            raise as_exception(error)


def as_exception(error: BaseException) -> Exception:
    """What Contained makes of an error, for a `try`, which costs nothing until one comes.

    It raises an error that is meant to stop the task.
    """
    if isinstance(error, Exception):
        return error
    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    is_cancelled = isinstance(error, asyncio.CancelledError) and (not task or task.cancelling())
    if is_cancelled or isinstance(error, KeyboardInterrupt | GeneratorExit):
        raise error
    panic = PanicError(repr(error))
    panic.__cause__ = error
    return panic
