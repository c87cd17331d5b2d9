"""`recatvton-train prepare`, `fit` and `distill`."""

import argparse
import os
from pathlib import Path
from typing import Any

from recatvton_core.checkpoints.catalogue import VAE
from recatvton_core.cli.options import add_compile, add_device, add_parser
from recatvton_core.cli.runner import Commands, add_command
from recatvton_core.errors import TryOnError, log
from recatvton_core.terms import FRAMINGS, Size

from ..fitting.launching import STOPPED, is_launched, launch
from ..fitting.presets import STUDENTS
from . import options as shared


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
    parser.add_argument("--skip-bad-rows", action="store_true", help="leave out what cannot be used")
    parser.add_argument("--skip-flagged", action="store_true", help="leave out what may be no pair")
    parser.add_argument("--no-checks", dest="checks", action="store_false", help="do not look for what is no pair")

    shared.add_settings(_add_run(add_command(commands, "fit", fit)))
    parser = _add_run(add_command(commands, "distill", distill))
    parser.add_argument("--teacher", dest="init", metavar="NAME|PATH", help="any try-on checkpoint")
    shared.add_settings(parser, STUDENTS["full"])


def _add_run(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("cache", type=Path, help="the folder that `prepare` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run; an existing one is resumed")
    parser.add_argument("--validation", type=Path, metavar="DIR", help="another cache to validate on")
    parser.add_argument("--vae", default=VAE, metavar="NAME|PATH", help="decodes the validation pictures")
    parser.add_argument("--device", help="cuda, mps or cpu (default: the best there is)")
    parser.add_argument("--gpus", type=shared.positive, default=1, help="how many of this machine's to share the batch")
    return parser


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
        preparing.Vetting(options.checks, options.skip_bad_rows, options.skip_flagged),
    )


def fit(options: argparse.Namespace) -> int:
    """Train on a cache. Run the same command again to resume."""
    return _run(options, None)


def distill(options: argparse.Namespace) -> int:
    """Train a student that needs 4 steps and no guidance. Run the same command again to resume."""
    if not (options.init or options.out.joinpath("settings.json").exists()):
        raise TryOnError("Give the checkpoint to learn from, as --teacher.")
    return _run(options, STUDENTS[options.mode or "full"])


def _run(options: argparse.Namespace, defaults: dict[str, Any] | None) -> int:
    """Fit, or with the `defaults` of a student, distil. Returns the exit code."""
    if not options.out.exists():
        shared.settings(options, None, defaults)  # a mistake need not wait for torch to load
    if options.gpus > 1 and not is_launched():
        return launch(options.arguments, options.gpus)
    if "TORCHELASTIC_RUN_ID" in os.environ and "TORCH_ELASTIC_SHUTDOWN_TIMEOUT" not in os.environ:
        log.warning("This launcher gives a stop only 30 s to save. Use --gpus, or set TORCH_ELASTIC_SHUTDOWN_TIMEOUT.")
    from ..fitting import loop
    from ..fitting.run_folder import MODEL, settings_to_resume

    settings = shared.settings(options, settings_to_resume(options.out), defaults)
    if defaults and not settings.student_steps:
        raise TryOnError(f"{options.out} holds a run of `fit`. Choose another --out.")
    if loop.fit(options.cache, options.out, settings, options.device, options.validation, options.vae):
        print(options.out / MODEL)
        return 0
    log.info("Stopped and saved. Run the same command again to resume.")
    return STOPPED
