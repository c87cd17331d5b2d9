"""`recatvton-train prepare` and `fit`."""

import argparse
from pathlib import Path

from recatvton_core.checkpoints.catalogue import VAE
from recatvton_core.cli.options import add_compile, add_device, add_parser
from recatvton_core.cli.runner import Commands, add_command
from recatvton_core.errors import log
from recatvton_core.terms import FRAMINGS, Size

from . import options as shared

STOPPED = 75  # EX_TEMPFAIL: the run is saved, and the same command goes on with it


def register(commands: Commands) -> None:
    parser = add_command(commands, "prepare", prepare)
    shared.add_data(parser, "train")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the cache. It then holds just this data, and encodes only what is new",
    )
    parser.add_argument("--size", metavar="WIDTHxHEIGHT", help="default: 384x512, or 96x128 for the drawn set")
    parser.add_argument("--framing", choices=FRAMINGS, help="default: whole for the benchmarks, else auto")
    parser.add_argument("--vae", default=VAE, metavar="NAME|PATH")
    add_compile(parser)
    add_parser(parser)
    add_device(parser)

    parser = add_command(commands, "fit", fit)
    parser.add_argument("cache", type=Path, help="the folder that `prepare` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run; an existing one is resumed")
    parser.add_argument("--validation", type=Path, metavar="DIR", help="another cache, for the validation pictures")
    parser.add_argument("--vae", default=VAE, metavar="NAME|PATH", help="decodes the validation pictures")
    parser.add_argument("--device", help="cuda, mps or cpu (default: the best there is)")
    shared.add_settings(parser)


def prepare(options: argparse.Namespace) -> None:
    """Check a data set and cache its latents."""
    from recatvton_core.checkpoints.store import Store
    from recatvton_core.demo.drawing import SIZE
    from recatvton_core.standalone.devices import pick_device, pick_dtype
    from recatvton_core.standalone.vae import Vae

    from ..data import preparing
    from ..data.layouts import DRAWN

    size = Size.parse(options.size or (SIZE if options.data == DRAWN else "384x512"))
    device = pick_device(options.device)
    dtype = pick_dtype(options.precision, device)
    preparing.prepare(
        shared.selection(options),
        options.out,
        size,
        options.framing,
        lambda: Vae.load(Store().locate(options.vae), dtype, device, options.compile),
        options.parser,
        device,
    )


def fit(options: argparse.Namespace) -> int:
    """Train on a cache. Run the same command again to resume."""
    if not options.out.exists():
        shared.settings(options)  # a mistake need not wait for torch to load
    from ..fitting import loop
    from ..fitting.run_folder import MODEL, settings_to_resume

    settings = shared.settings(options, settings_to_resume(options.out))
    if loop.fit(options.cache, options.out, settings, options.device, options.validation, options.vae):
        print(options.out / MODEL)
        return 0
    log.info("Stopped and saved. Run the same command again to resume.")
    return STOPPED
