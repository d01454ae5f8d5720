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
        if error is None or isinstance(error, (Exception, KeyboardInterrupt, GeneratorExit)):
            return
        if isinstance(error, asyncio.CancelledError):
            task = asyncio.current_task()
            if task is None or task.cancelling():
                return
        raise PanicError(repr(error)) from error
