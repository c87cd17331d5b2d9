"""The list of subcommands."""

import argparse
import sys
from collections.abc import Sequence

from recatvton_core.cli.runner import run_command

from . import evaluation, training
from . import parser as parser_training


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="recatvton-train", description="Train and evaluate Re-CatVTON.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (training, evaluation, parser_training):
        module.register(commands)
    parser.set_defaults(arguments=sys.argv[1:] if arguments is None else arguments)  # for --gpus to pass on
    try:
        return run_command(parser, arguments)
    except ModuleNotFoundError as error:
        parser.exit(1, f'error: {error}. In the checkout, run: pip install ".[train]"\n')
    finally:
        if (
            (distributed := sys.modules.get("torch.distributed"))
            and distributed.is_available()
            and distributed.is_initialized()
        ):
            distributed.destroy_process_group()
