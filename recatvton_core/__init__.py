"""Re-CatVTON virtual try-on without ComfyUI. `TryOn` is the way in."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import TryOnError

if TYPE_CHECKING:
    from .imaging.files import save_image
    from .standalone.finder import Finder
    from .standalone.pipeline import TryOn

__all__ = ["Finder", "TryOn", "TryOnError", "save_image"]
__version__ = "0.3.0"

_LAZY = {"Finder": ".standalone.finder", "TryOn": ".standalone.pipeline", "save_image": ".imaging.files"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `--help` and the batch client start without torch."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
