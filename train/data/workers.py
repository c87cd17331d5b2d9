"""Read and frame pictures on every core, a bounded way ahead of whoever uses them."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

Argument = TypeVar("Argument")
Answer = TypeVar("Answer")

_CHUNK = 16
_WORTH_PROCESSES = 200  # items; fewer are done before the processes would have started


def in_parallel(function: Callable[[Argument], Answer], items: Sequence[Argument]) -> Iterator[Answer]:
    """Like `map`, in order."""
    workers = min(os.cpu_count() or 1, 16)
    pool: Executor
    if len(items) < _WORTH_PROCESSES:
        chunk, pool = 1, ThreadPoolExecutor(workers)
    else:  # spawned on every system: forking a process that has threads or a GPU is unsafe
        chunk, pool = _CHUNK, ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _serve_parent)
    with pool:
        ahead: deque[Future[list[Answer]]] = deque()
        for start in range(0, len(items), chunk):
            ahead.append(pool.submit(_each, function, items[start : start + chunk]))
            if len(ahead) > 2 * workers:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


def _each(function: Callable[[Argument], Answer], items: Sequence[Argument]) -> list[Answer]:
    return [function(item) for item in items]
