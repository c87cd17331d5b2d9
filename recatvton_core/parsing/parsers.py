"""The one way in to every parser. Each is downloaded and loaded only when a photo needs it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import torch
from PIL import Image

from ..checkpoints.catalogue import BACKBONE, OWN_PARSER, OWN_PARSER_FILE, RELEASES, SEGFORMERS
from ..checkpoints.store import Store
from .own import OwnParser
from .segformer import Segformer

Load = Callable[..., Any]  # takes a parser's class and its arguments, and returns the parser, ready on the device


class Parser(Protocol):
    """Whatever can find a person's parts."""

    def parts(self, photo: Image.Image, name: str) -> Image.Image:
        """A picture of `Part`s, at the photo's aspect. `name` is what an error calls the photo."""


class Parsers:
    """The parsers of one interface.

    `choice` finds people's parts: a name, a SegFormer's folder, or a head of the user's for our own parser. Garments
    are always found by our own.
    """

    def __init__(self, choice: str | Path, store: Store, device: torch.device, load: Load) -> None:
        self.choice, self.store, self.device, self.load = choice, store, device, load

    @classmethod
    def on(cls, device: torch.device, choice: str | Path = OWN_PARSER) -> "Parsers":
        """Parsers that stay on one device, outside ComfyUI."""
        return cls(choice, Store(), device, cache(lambda kind, *arguments: kind(*arguments).to(device)))

    def for_people(self) -> Parser:
        """The chosen parser, loaded."""
        if self.choice == OWN_PARSER or self._users_head():
            return self.own()
        return self.load(Segformer, self.store.locate(self.choice))

    def own(self) -> OwnParser:
        """Our own parser, loaded."""
        return self.load(OwnParser, self.store.locate(BACKBONE), self._users_head() or OWN_PARSER_FILE, self.device)

    def own_is_on_disk(self) -> bool:
        return self.store.find(RELEASES[BACKBONE]) is not None

    def _users_head(self) -> Path | None:
        path = Path(self.choice).expanduser()
        is_head = self.choice not in SEGFORMERS and path.is_file() and not path.with_name("config.json").exists()
        return path if is_head else None
