"""Replay a step as one CUDA graph: at batch 1, a large GPU otherwise waits for Python to launch kernels."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import log
from .proof import proven

TensorFunction = Callable[..., tuple[Tensor, ...]]  # takes a canvas, and then any other tensors

_MOST_TOKENS = 32_768  # in a batch. More keep the GPU busy anyway, and a graph would only hold memory


class _Captured(NamedTuple):
    """A CUDA graph, and the tensors that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def replay(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for captured, given in zip(self.inputs, inputs, strict=True):
            captured.copy_(given)
        self.graph.replay()
        return tuple(output.clone() for output in self.outputs)


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """The one stream for every capture, because cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


class Replayer:
    """Runs `step` eagerly the first time it meets a shape, and from a graph afterwards.

    A graph holds the weights' addresses: make a new Replayer when they move.
    """

    def __init__(self, step: TensorFunction) -> None:
        self.step = step
        self.failed = False
        self.captured: dict[torch.Size, _Captured | None] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shape = inputs[0].shape
        if self.failed or inputs[0][:, 0].numel() > _MOST_TOKENS:
            return self.step(*inputs)
        if shape not in self.captured:
            # Keep the guided and the unguided graph of one job, and no more.
            sizes = (2 * shape[0], shape[0] / 2)
            self.captured = {
                old: kept for old, kept in self.captured.items() if old[1:] == shape[1:] and old[0] in sizes
            }
            outputs = self.step(*inputs)  # also lets the libraries choose and compile their kernels
            self.captured[shape] = None
            return outputs
        if captured := self.captured[shape]:
            return captured.replay(*inputs)
        return self._first_replay(*inputs)

    def release(self) -> None:
        """Give the graphs' memory back to the device."""
        devices = {each.inputs[0].device for each in self.captured.values() if each}
        self.captured = {}
        for device in devices:
            _trim_graph_memory(device)

    def _first_replay(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Capture a graph and prove it.

        It is captured on zeros, so a kernel that it has missed gives a wrong result.
        """
        expected = self.step(*inputs)
        captured = self._capture(*map(torch.zeros_like, inputs))
        if captured and proven(lambda: captured.replay(*inputs), expected, "A CUDA graph"):
            self.captured[inputs[0].shape] = captured
        else:
            self.failed = True
            self.release()
        return expected

    def _capture(self, *inputs: Tensor) -> _Captured | None:
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(inputs[0].device)
        pool = next((other.graph.pool() for other in self.captured.values() if other), None)
        try:
            # The outer context restores the stream even if ending a broken capture raises.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"),
            ):
                outputs = self.step(*inputs)
        except RuntimeError as error:
            log.warning("Could not capture a CUDA graph, so sampling will be slower: %s", error)
            # A broken capture leaves PyTorch's random generator unusable until another one ends well.
            with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream, capture_error_mode="thread_local"):
                inputs[0].zero_()
            return None
        return _Captured(graph, inputs, outputs)


def _trim_graph_memory(device: torch.device) -> None:
    """Empty the pool that the driver keeps for graphs under ComfyUI's allocator, which nothing in PyTorch does."""
    if device.type == "cuda" and torch.cuda.get_allocator_backend() == "cudaMallocAsync":
        torch.cuda.synchronize(device)
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuDeviceGraphMemTrim(device.index)
