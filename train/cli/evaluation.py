"""`recatvton-train generate`, `score` and `evaluate`."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from recatvton_core.checkpoints.catalogue import DEFAULT_CHECKPOINT
from recatvton_core.cli import options as core
from recatvton_core.cli.runner import Commands, add_command
from recatvton_core.errors import TryOnError
from recatvton_core.terms import Size

from ..evaluation.names import MASKED, METRICS, PAPER
from ..fitting.team import Team
from . import options as shared

if TYPE_CHECKING:
    from recatvton_core import TryOn

    from ..evaluation.generating import Generating
    from ..evaluation.scoring import Scorer


def register(commands: Commands) -> None:
    parser = add_command(commands, "generate", generate)
    core.add_checkpoint(parser)
    _add_generating(parser)
    parser.add_argument("--unpaired", action="store_true", help="each person in another's garment")

    parser = add_command(commands, "score", score)
    parser.add_argument("--real", type=Path, required=True, metavar="DIR")
    parser.add_argument("--generated", type=Path, required=True, metavar="DIR", help="named as the real pictures are")
    parser.add_argument("--masks", type=Path, metavar="DIR", help=f"adds {' and '.join(MASKED)}")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device")
    add_metrics(parser, ",".join(PAPER))

    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument(
        "--checkpoint",
        action="extend",
        nargs="+",
        metavar="NAME|PATH",
        help=f"default: {DEFAULT_CHECKPOINT}. Any more are compared with the first",
    )
    _add_generating(parser, data_may_be_last=True)
    add_metrics(parser, "all")


def add_test(parser: argparse.ArgumentParser, data_may_be_last: bool = False) -> None:
    shared.add_data(parser, "test", data_may_be_last)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="run again with the same one to resume")
    parser.add_argument(
        "--format", choices=("jpeg", "png"), default="jpeg", help="default: jpeg, as the paper's protocol"
    )


def _add_generating(parser: argparse.ArgumentParser, data_may_be_last: bool = False) -> None:
    add_test(parser, data_may_be_last)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", type=shared.positive, default=8)
    for name in ("inject", "garment-free"):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help="default: the checkpoint's")
    for add in (core.add_model_parts, core.add_sampling, core.add_parser):
        add(parser)
    core.add_framing(parser, None)


def add_metrics(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--metrics", metavar="A,B", help=f"from {','.join(METRICS)} (default: {default})")


def make_scorer(options: argparse.Namespace, default: tuple[str, ...] = METRICS) -> "Scorer":
    from recatvton_core.standalone.devices import pick_device

    from ..evaluation.scoring import Scorer

    chosen = [name.strip().lower() for name in options.metrics.split(",")] if options.metrics else default
    return Scorer(list(dict.fromkeys(chosen)), pick_device(options.device))


def _generating(options: argparse.Namespace, tryon: "TryOn", team: Team) -> "Generating":
    from ..evaluation.generating import Generating, ScoringProtocol

    card, switches = tryon.checkpoint.card, {"inject": options.inject, "garment_free": options.garment_free}
    sampling = card.sampling(**core.sampling_options(options), **switches, reuse="off")
    size = Size.parse(options.size or card.size)
    card.warn_if_unsuited(size, options.category)
    protocol = ScoringProtocol(sampling, size, options.framing, options.seed, options.format)
    return Generating(tryon, shared.selection(options), protocol, team, options.batch, options.parser)


def generate(options: argparse.Namespace) -> None:
    """Try a test split on. Under `accelerate launch`, the GPUs share it."""
    team = shared.team(options)
    _generating(options, core.load_tryon(options), team).into(options.out)
    print(options.out)


def score(options: argparse.Namespace) -> None:
    """Score a folder of results, by the paper's protocol."""
    from ..evaluation.scoring import match_folders

    match_folders(options.real, options.generated)  # before any network is downloaded
    scorer = make_scorer(options, PAPER + MASKED if options.masks else PAPER)
    scores = scorer.measure(options.real, options.generated, options.masks).summary()
    print(json.dumps(scores) if options.json else "\n".join(f"{name:16}{value:.4f}" for name, value in scores.items()))


def evaluate(options: argparse.Namespace) -> None:
    """From weights to a report in the form of the paper's tables. Several checkpoints are also compared."""
    from recatvton_core.checkpoints.loading import open_checkpoint

    from ..evaluation import comparison, report

    if not options.data:  # --checkpoint takes every word that follows it
        if len(options.checkpoint or ()) < 2:
            raise TryOnError("Give the data to evaluate on.")
        options.data = options.checkpoint.pop()
    team, scorer, runs = shared.team(options), make_scorer(options), {}
    checkpoints = list(dict.fromkeys(options.checkpoint or [DEFAULT_CHECKPOINT]))
    first, *others = (open_checkpoint(each, options.base).card for each in checkpoints)  # before hours on the first
    options.size = options.size or str(first.size)
    for number, checkpoint in enumerate(checkpoints, start=1):
        tryon, label = core.load_tryon(options, checkpoint), f"{number}-{_short_name(checkpoint)}"
        out, parsed = (options.out / label, options.out / "parsed") if others else (options.out, None)
        generating = _generating(options, tryon, team)
        if evaluated := report.evaluate(generating, scorer, out, parsed):
            runs[label] = evaluated
        del tryon, generating
    if others and team.is_main:
        print("\n".join(comparison.write_comparison(runs, options.out)))
    print(options.out / "report.md")


def _short_name(checkpoint: str) -> str:
    path = Path(checkpoint)
    name = f"{path.parent.name}-{path.stem}" if path.stem in ("model", "best") else path.stem
    return re.sub(r"[^\w.-]", "_", name)
