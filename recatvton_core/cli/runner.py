"""How both commands end: a message and an exit code, never a traceback for a user's mistake."""

import argparse
import io
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import TryOnError, log

Commands = Any  # argparse's subparsers, whose type is private


class _Terminal(logging.Handler):
    """Prints each message on a line of its own, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """A subcommand whose help is its function's docstring."""
    parser = commands.add_parser(name, help=(run.__doc__ or "").splitlines()[0], description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def run_command(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    """Parse the arguments and run their subcommand. Returns the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows console may lack a file name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parser.parse_args(arguments)
    handler = _Terminal()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return options.run(options) or 0
    except TryOnError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else error
        print(f"error: {problem}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: Out of memory. Close other programs, or use smaller pictures.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
