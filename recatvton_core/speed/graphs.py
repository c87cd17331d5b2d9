"""Replay a step as one CUDA graph: at batch 1, a large GPU otherwise waits for Python to launch kernels."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import log

Step = Callable[[Tensor, Tensor], Tensor]

_MOST_TOKENS = 32_768  # in a batch. More keep the GPU busy anyway, and a graph would only hold memory


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    canvas: Tensor
    timestep: Tensor
    noise: Tensor


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for the process, because cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)


class Replayer:
    """Runs `step` eagerly the first time it meets a shape, and from a graph afterwards.

    A graph holds the weights' addresses: make a new Replayer when they move.
    """

    def __init__(self, step: Step) -> None:
        self.step = step
        self.failed = False
        self.captured: dict[torch.Size, _Captured | None] = {}

    def __call__(self, canvas: Tensor, timestep: Tensor) -> Tensor:
        shape = canvas.shape
        if self.failed or canvas[:, 0].numel() > _MOST_TOKENS:
            return self.step(canvas, timestep)
        if shape not in self.captured:
            # Keep the guided and the unguided graph of one job, and no more.
            sizes = (2 * shape[0], shape[0] / 2)
            self.captured = {
                old: kept for old, kept in self.captured.items() if old[1:] == shape[1:] and old[0] in sizes
            }
            noise = self.step(canvas, timestep)  # also lets the libraries choose and compile their kernels
            self.captured[shape] = None
            return noise
        captured = self.captured[shape] or self._capture(canvas, timestep)
        if captured is None:
            return self.step(canvas, timestep)
        captured.canvas.copy_(canvas)
        captured.timestep.copy_(timestep)
        captured.graph.replay()
        return captured.noise.clone()

    def _capture(self, canvas: Tensor, timestep: Tensor) -> _Captured | None:
        canvas, timestep = canvas.clone(), timestep.clone()
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(canvas.device)
        pool = next((other.graph.pool() for other in self.captured.values() if other), None)
        try:
            # The outer context restores the stream even if ending a broken capture raises.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"),
            ):
                noise = self.step(canvas, timestep)
        except RuntimeError as error:
            log.warning("Could not capture a CUDA graph, so sampling will be slower: %s", error)
            self.failed = True
            # A broken capture leaves PyTorch's random generator unusable until another one ends well.
            with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream, capture_error_mode="thread_local"):
                timestep.zero_()
            return None
        self.captured[canvas.shape] = _Captured(graph, canvas, timestep, noise)
        return self.captured[canvas.shape]
