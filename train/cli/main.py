"""The list of subcommands."""

import argparse
import sys
from collections.abc import Sequence

from recatvton_core.cli.runner import run_command


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="recatvton-train", description="Train and evaluate Re-CatVTON.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parser.set_defaults(arguments=sys.argv[1:] if arguments is None else arguments)  # for --gpus to pass on
    try:  # this command is installed even when the trainer's packages are not
        from . import analysis, evaluation, training
        from . import parser as parser_training

        for module in (training, evaluation, analysis, parser_training):
            module.register(commands)
        return run_command(parser, arguments)
    except ModuleNotFoundError as error:
        parser.exit(1, f'error: {error}. In the checkout, run: pip install ".[train]"\n')
    finally:
        _leave_process_group()


def _leave_process_group() -> None:
    """Part from the other processes of a launch, if there are any, without importing torch to ask."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()
