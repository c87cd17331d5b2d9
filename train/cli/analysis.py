"""`recatvton-train ablate` and `probe`."""

import argparse
from pathlib import Path

from recatvton_core.cli import options as core
from recatvton_core.cli.runner import Commands, add_command
from recatvton_core.errors import TryOnError
from recatvton_core.method.presets import PRESETS
from recatvton_core.terms import Size

from ..fitting.launching import STOPPED
from . import options as shared
from .evaluation import add_metrics, add_test, make_scorer


def register(commands: Commands) -> None:
    parser = add_command(commands, "ablate", ablate)
    parser.add_argument("cache", type=Path, help="the training data, as `prepare` wrote it")
    add_test(parser)
    parser.add_argument("--sampling", choices=PRESETS, default="paper", help="the sampling preset")
    parser.add_argument("--seeds", type=shared.positive, default=3, help="sampling seeds per row (default: 3)")
    parser.add_argument("--device")
    add_metrics(parser, "all")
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


def ablate(options: argparse.Namespace) -> int:
    """Train and score the rows of Table 3, and sweep the guidance for both recipes."""
    from recatvton_core.sheets import Faults

    from ..data.layouts import read_data_set
    from ..evaluation.ablation import Ablation, train_rows

    team, selection, faults = shared.team(options), shared.selection(options), Faults()
    read_data_set(selection, faults)  # before days of training
    faults.stop_if_any(selection.data)
    scorer = make_scorer(options)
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

    data = read_data_set(shared.selection(options), Faults())
    points = options.point or [(0.5, 0.5), (0.35, 0.38), (0.62, 0.7)]
    if not 0 <= options.index < len(data.pairs) or not all(0 <= value <= 1 for point in points for value in point):
        raise TryOnError(f"--index goes from 0 to {len(data.pairs) - 1}, and a --point's coordinates from 0 to 1.")
    if data.pairs[options.index].mask is None:
        raise TryOnError("That row has no mask. Make one with `recatvton mask`, and name it in the sheet.")
    tryon = core.load_tryon(options)
    framer = Framer(Size.parse(options.size or tryon.checkpoint.card.size), options.framing or data.framing)
    example = data.pairs[options.index].framed(framer)
    for name, picture in probing.probe(tryon, example, points)._asdict().items():
        save_image(picture, options.out / f"{name}.png")
        print(options.out / f"{name}.png")
