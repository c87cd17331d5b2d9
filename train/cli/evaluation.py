"""`recatvton-train generate`, `score`, `evaluate`, `ablate` and `probe`."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from recatvton_core.checkpoints.catalogue import DEFAULT_CHECKPOINT
from recatvton_core.cli import options as core
from recatvton_core.cli.runner import Commands, add_command
from recatvton_core.errors import TryOnError
from recatvton_core.method.presets import PRESETS
from recatvton_core.terms import Size

from ..evaluation.names import MASKED, METRICS, PAPER
from ..fitting.launching import STOPPED
from . import options as shared

if TYPE_CHECKING:
    from recatvton_core import TryOn

    from ..evaluation.generating import Protocol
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
    _add_metrics(parser, ",".join(PAPER))

    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument(
        "--checkpoint",
        action="extend",
        nargs="+",
        metavar="NAME|PATH",
        help=f"default: {DEFAULT_CHECKPOINT}. Any more are compared with the first",
    )
    _add_generating(parser, data_may_be_last=True)
    _add_metrics(parser, "all")

    parser = add_command(commands, "ablate", ablate)
    parser.add_argument("cache", type=Path, help="the training data, as `prepare` wrote it")
    _add_test(parser)
    parser.add_argument("--sampling", choices=PRESETS, default="paper", help="the sampling preset")
    parser.add_argument("--seeds", type=shared.positive, default=3, help="sampling seeds per row (default: 3)")
    parser.add_argument("--device")
    _add_metrics(parser, "all")
    shared.add_settings(parser)

    parser = add_command(commands, "probe", probe)
    shared.add_data(parser, "test")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--index", type=int, default=0, help="which pair (default: the first)")
    parser.add_argument(
        "--point", type=float, nargs=2, action="append", metavar=("X", "Y"), help="on the framed person, from 0 to 1"
    )
    core.add_framing(parser, None)
    core.add_model(parser)


def _add_test(parser: argparse.ArgumentParser, data_may_be_last: bool = False) -> None:
    shared.add_data(parser, "test", data_may_be_last)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="run again with the same one to resume")
    parser.add_argument(
        "--format", choices=("jpeg", "png"), default="jpeg", help="default: jpeg, as the paper's protocol"
    )


def _add_generating(parser: argparse.ArgumentParser, data_may_be_last: bool = False) -> None:
    _add_test(parser, data_may_be_last)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", type=shared.positive, default=8)
    for name in ("inject", "garment-free"):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help="default: the checkpoint's")
    for add in (core.add_model_parts, core.add_sampling, core.add_parser):
        add(parser)
    core.add_framing(parser, None)


def _add_metrics(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--metrics", metavar="A,B", help=f"from {','.join(METRICS)} (default: {default})")


def _scorer(options: argparse.Namespace, default: tuple[str, ...] = METRICS) -> "Scorer":
    from recatvton_core.standalone.devices import pick_device

    from ..evaluation.scoring import Scorer

    chosen = [name.strip().lower() for name in options.metrics.split(",")] if options.metrics else default
    return Scorer(list(dict.fromkeys(chosen)), pick_device(options.device))


def _protocol(options: argparse.Namespace, tryon: "TryOn") -> "Protocol":
    from ..evaluation.generating import Protocol

    card, switches = tryon.checkpoint.card, {"inject": options.inject, "garment_free": options.garment_free}
    sampling = card.sampling(**core.sampling_options(options), **switches, reuse="off")
    size = Size.parse(options.size or card.size)
    card.warn_if_unsuited(size, options.category)
    return Protocol(sampling, size, options.framing, options.seed, options.format)


def generate(options: argparse.Namespace) -> None:
    """Try a test split on. Under `accelerate launch`, the GPUs share it."""
    from ..evaluation import generating

    team = shared.team(options)
    tryon = core.load_model(options)
    generating.generate(
        tryon, shared.selection(options), _protocol(options, tryon), options.out, team, options.batch, options.parser
    )
    print(options.out)


def score(options: argparse.Namespace) -> None:
    """Score a folder of results, by the paper's protocol."""
    from ..evaluation.scoring import match_folders

    match_folders(options.real, options.generated)  # before any network is downloaded
    scorer = _scorer(options, PAPER + MASKED if options.masks else PAPER)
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
    team, scorer, runs = shared.team(options), _scorer(options), {}
    checkpoints = list(dict.fromkeys(options.checkpoint or [DEFAULT_CHECKPOINT]))
    first, *others = (open_checkpoint(each, options.base).card for each in checkpoints)  # before hours on the first
    options.size = options.size or str(first.size)
    for number, checkpoint in enumerate(checkpoints, start=1):
        tryon, label = core.load_model(options, checkpoint), f"{number}-{_short_name(checkpoint)}"
        out, parsed = (options.out / label, options.out / "parsed") if others else (options.out, None)
        settings = (
            shared.selection(options),
            _protocol(options, tryon),
            scorer,
            out,
            team,
            options.batch,
            options.parser,
        )
        if evaluated := report.evaluate(tryon, *settings, parsed):
            runs[label] = evaluated
        del tryon
    if others and team.is_main:
        print("\n".join(comparison.compare(runs, options.out)))
    print(options.out / "report.md")


def _short_name(checkpoint: str) -> str:
    path = Path(checkpoint)
    name = f"{path.parent.name}-{path.stem}" if path.stem in ("model", "best") else path.stem
    return re.sub(r"[^\w.-]", "_", name)


def ablate(options: argparse.Namespace) -> int:
    """Train and score the rows of Table 3, and sweep the guidance for both recipes."""
    from recatvton_core.sheets import Faults

    from ..data.layouts import read_data_set
    from ..evaluation.ablation import Ablation, train_rows

    team, selection, faults = shared.team(options), shared.selection(options), Faults()
    read_data_set(selection, faults)  # before days of training
    faults.stop_if_any(selection.data)
    scorer = _scorer(options)
    if not train_rows(options.cache, options.out, shared.settings(options), team):
        return STOPPED
    Ablation(selection, PRESETS[options.sampling], options.seeds, options.format, scorer, options.out, team).run()
    print(options.out / "ablation.md")
    return 0


def probe(options: argparse.Namespace) -> None:
    """Picture the garment half's predicted noise, and where points on the person attend in the garment."""
    from recatvton_core.imaging.files import save_image
    from recatvton_core.imaging.pairs import Framer
    from recatvton_core.sheets import Faults

    from ..data.layouts import read_data_set
    from ..evaluation import probing

    data, points = (
        read_data_set(shared.selection(options), Faults()),
        options.point or [(0.5, 0.5), (0.35, 0.38), (0.62, 0.7)],
    )
    if not 0 <= options.index < len(data.pairs) or not all(0 <= value <= 1 for point in points for value in point):
        raise TryOnError(f"--index goes from 0 to {len(data.pairs) - 1}, and a --point's coordinates from 0 to 1.")
    if data.pairs[options.index].mask is None:
        raise TryOnError("That row has no mask. Make one with `recatvton mask`, and name it in the sheet.")
    tryon = core.load_model(options)
    framer = Framer(Size.parse(options.size or tryon.checkpoint.card.size), options.framing or data.framing)
    example = data.pairs[options.index].framed(framer)
    for name, picture in probing.probe(tryon, example, points)._asdict().items():
        save_image(picture, options.out / f"{name}.png")
        print(options.out / f"{name}.png")
