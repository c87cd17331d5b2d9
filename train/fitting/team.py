"""The processes that `accelerate launch` started, or this one alone."""

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
# How long the others wait while the main process masks, scores or saves. torch's default is 10 minutes.
PATIENCE = timedelta(hours=6)


class Team:
    """This process's place among those of a launch."""

    def __init__(self, device: str | None = None) -> None:
        self._state: Any = None
        self.device, self.is_main = device, True
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            import torch
            from accelerate import PartialState

            self._state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available(), timeout=PATIENCE)
            self.device, self.is_main = str(self._state.device), self._state.is_main_process

    def share(self, items: list[T]) -> list[T]:
        """This process's part of the items."""
        return items[self._state.process_index :: self._state.num_processes] if self._state else items

    def main_first(self) -> AbstractContextManager[None]:
        """A context that the other processes enter only once the main one has left it."""
        return self._state.main_process_first() if self._state else nullcontext()

    def wait(self) -> None:
        if self._state:
            self._state.wait_for_everyone()
