"""`recatvton demo`."""

import argparse
from pathlib import Path

from ..atomic import write_text
from ..checkpoints.catalogue import DEMO
from ..errors import TryOnError
from ..hashing import sha256
from .options import add_device
from .runner import Commands, add_command

_CHECKSUMS = ".recatvton-demo"  # of the files that the demo wrote in a folder, which are all that it may replace


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    parser.add_argument("--seed", type=int, default=0, help="chooses the figure and the top")
    add_device(parser)


def demo(options: argparse.Namespace) -> None:
    """Dress a drawn figure with the built-in model, in seconds on a CPU.

    The model knows drawings only. For photos, use `recatvton tryon`.
    """
    from ..demo.drawing import example
    from ..imaging.contact import contact_sheet
    from ..imaging.files import save_image
    from ..standalone.pipeline import TryOn

    paths = {name: options.out / f"{name}.png" for name in ("person", "garment", "mask", "result", "comparison")}
    listing = options.out / _CHECKSUMS
    ours = listing.read_text("utf-8").split() if listing.exists() else []
    for path in filter(Path.exists, paths.values()):
        if sha256(path) not in ours:
            raise TryOnError(f"{path} is not as an earlier demo left it, and would be lost. Choose another --out.")
    drawing = example(options.seed)
    model = TryOn(DEMO, device=options.device, precision=options.precision)
    result = model(*drawing, seed=options.seed, cut_out=False, reuse="off")  # its check would take longer than this
    pictures = [*drawing, result]
    for picture, path in zip([*pictures, contact_sheet([pictures], list(paths)[:-1])], paths.values(), strict=True):
        save_image(picture, path)
        ours.append(sha256(path))
        write_text(listing, "\n".join(ours[-2 * len(paths) :]))
    print(paths["comparison"])
