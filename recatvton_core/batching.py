"""Rules for several images at once, shared by the nodes and the Python API."""

from collections.abc import Callable
from typing import TypeVar

import torch

from .errors import TryOnError, log

T = TypeVar("T")


def common_length(**lengths: int) -> int:
    """The batch size that these inputs make: each must hold one image, or as many as the others."""
    count = max(lengths.values())
    if count == 0 or any(length not in (1, count) for length in lengths.values()):
        found = ", ".join(f"{name}: {length}" for name, length in lengths.items())
        raise TryOnError(f"The batch sizes do not pair up ({found}). Give each input one image, or the same number.")
    return count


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
        except torch.cuda.OutOfMemoryError:
            pass  # leave the handler first: its traceback holds the tensors that filled the memory
        if size == 1:
            raise TryOnError("Out of memory with a single image. Use a smaller size, or free the GPU.")
        size //= 2
        log.warning("Out of memory. Going on with batches of %d.", size)
    return results
