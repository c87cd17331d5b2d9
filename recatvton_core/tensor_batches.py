"""Rules for several images at once, shared by the nodes and the Python API."""

import re
from collections.abc import Callable
from itertools import repeat
from typing import Any, TypeVar

import torch

from .errors import TryOnError, log

T = TypeVar("T")
_NO_MEMORY = re.compile("out of memory|not enough memory|can't allocate memory|_ALLOC_FAILED|Invalid buffer size")


class OutOfMemory(TryOnError):
    """Memory ran out even for a single image."""


def paired_up(**inputs: Any) -> list[tuple[Any, ...]]:
    """The rows that these lists or tensors make. Each holds one item, which all rows share, or one for each row."""
    count = max(map(len, inputs.values()))
    if count == 0 or any(len(items) not in (1, count) for items in inputs.values()):
        found = ", ".join(f"{name}: {len(items)}" for name, items in inputs.items())
        raise TryOnError(f"The batch sizes do not pair up ({found}). Give each input one image, or the same number.")
    columns = (repeat(items[0], count) if len(items) == 1 else items for items in inputs.values())
    return list(zip(*columns, strict=True))


def is_out_of_memory(error: Exception) -> bool:
    """Whether an error means that memory ran out. Only CUDA's allocator has a class for it: the others just say so."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_NO_MEMORY.search(str(error)))


def in_batches(count: int, size: int, work: Callable[[slice], T]) -> list[T]:
    """Run `work` over `count` rows, `size` at a time, halving the batch whenever memory runs out."""
    results: list[T] = []
    start = 0
    while start < count:
        size = min(size, count - start)
        try:
            results.append(work(slice(start, start + size)))
            start += size
            continue
        except RuntimeError as error:  # leave the handler before going on: its traceback holds the tensors
            if not is_out_of_memory(error):
                raise
        if size == 1:
            raise OutOfMemory("Out of memory with a single image. Use a smaller size, or close other programs.")
        size //= 2
        log.warning("Out of memory. Going on with batches of %d.", size)
    return results
