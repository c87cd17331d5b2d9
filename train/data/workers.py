"""Read and frame pictures on every core, a bounded way ahead of whoever uses them."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 16
_WORTH_PROCESSES = 200  # items; fewer are done before the processes would have started


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, in order."""
    workers = min(os.cpu_count() or 1, 16)
    if workers == 1 or len(items) < _WORTH_PROCESSES:
        yield from map(function, items)
        return
    # Spawned on every system: forking a process that has threads or a GPU is unsafe.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        ahead: deque[Future[list[Result]]] = deque()
        for start in range(0, len(items), _CHUNK):
            ahead.append(pool.submit(_each, function, items[start : start + _CHUNK]))
            if len(ahead) > 2 * workers:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]
