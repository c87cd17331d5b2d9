"""The list of subcommands."""

import argparse
from collections.abc import Sequence

from .. import __version__
from . import batch, check, checkpoints, demo, garment, mask, tryon
from .runner import run_command


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="recatvton", description="Virtual try-on with Re-CatVTON.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, tryon, mask, garment, batch, check, checkpoints):
        module.register(commands)
    return run_command(parser, arguments)
