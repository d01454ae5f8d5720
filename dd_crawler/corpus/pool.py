"""Work on all cores, with a bounded amount of it waiting."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from dd_crawler.errors import UserError

T = TypeVar("T")
R = TypeVar("R")


def map_on_all_cores(function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """Results come in the tasks' order. A single task is not worth starting processes for."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    cores, pending = _usable_cores(), deque[Future[R]]()
    pool = ProcessPoolExecutor(cores, initializer=_prepare)
    try:
        for task in chain(first, tasks):
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise UserError("A process of the export was killed: free some memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    """A container may be confined to a few of its machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threadpool_limits(1)
    gc.set_threshold(20_000)  # a page makes thousands of objects, and hardly a cycle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """After the parent is killed, a pool's process would wait for tasks for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
