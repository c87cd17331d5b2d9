"""`recatvton demo`."""

import argparse
from pathlib import Path

from ..checkpoints.catalogue import DEMO
from ..errors import TryOnError
from .options import add_device
from .runner import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    parser.add_argument("--seed", type=int, default=0, help="chooses the figure and the top")
    add_device(parser)


def demo(options: argparse.Namespace) -> None:
    """Dress a drawn figure with the built-in model, in seconds on a CPU.

    The model knows drawings only. For photos, use `recatvton tryon`.
    """
    from ..demo.drawing import SIZE, example
    from ..imaging.contact import contact_sheet
    from ..imaging.files import open_image, save_image
    from ..standalone.pipeline import TryOn

    paths = {name: options.out / f"{name}.png" for name in ("person", "garment", "mask", "result")}
    for path in filter(Path.exists, paths.values()):
        with open_image(path) as earlier:
            if earlier.size != SIZE:
                raise TryOnError(f"{path} is not from an earlier demo, and would be lost. Choose another --out.")
    drawing = example(options.seed)
    result = TryOn(DEMO, device=options.device, precision=options.precision)(*drawing, seed=options.seed)
    pictures = [*drawing, result]
    for picture, path in zip(pictures, paths.values(), strict=True):
        save_image(picture, path)
    save_image(contact_sheet([pictures], list(paths)), options.out / "comparison.png")
    print(options.out / "comparison.png")
