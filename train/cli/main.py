"""The list of subcommands."""

import argparse
from collections.abc import Sequence

from recatvton_core.cli.runner import run_command

from . import training


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="recatvton-train", description="Train and evaluate Re-CatVTON.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (training,):
        module.register(commands)
    return run_command(parser, arguments)
