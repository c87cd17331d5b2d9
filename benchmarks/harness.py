"""What the benchmarks share: a clean process per contender, honest clocks, and a table."""

import json
import multiprocessing
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch

from recatvton_train.tables import markdown_table

T = TypeVar("T")
GIB = 1 << 30


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """In a new process, so that no contender inherits another's caches or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(function: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def reset_peak(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    elif platform.system() == "Linux":
        Path("/proc/self/clear_refs").write_text("5")


def peak_gib(device: torch.device) -> float | None:
    """On a GPU the peak allocated, as the paper measures it. On Linux's CPU, the process's peak resident size."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / GIB
    if platform.system() != "Linux":
        return None
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / GIB


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    return f"{device.type}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def report(title: str, rows: list[dict[str, Any]], out: Path | None) -> None:
    print(f"{title}\n\n{markdown_table(rows, '.3g')}")
    if out:
        out.write_text(json.dumps({"setup": title, "rows": rows}, indent=2))
