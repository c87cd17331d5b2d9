"""`recatvton batch`."""

import argparse
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from ..checkpoints.catalogue import DEFAULT_CHECKPOINT, OWN_PARSER, PARSER_LICENCES, licence_summary
from ..errors import TryOnError, log
from ..method.presets import require_valid_sampling
from ..terms import CATEGORIES, FRAMINGS, Size, lora_and_strength
from ..wording import counted
from .options import add_compile, add_cut_out, add_lora, add_preset, add_reuse, add_worksheet
from .runner import Commands, add_command

if TYPE_CHECKING:
    from ..batch.plan import Plan
    from ..batch.workflow import Workflow


def register(commands: Commands) -> None:
    parser = add_command(commands, "batch", batch)
    parser.add_argument(
        "sheet", type=Path, nargs="?", help="CSV or .xlsx: person, garment[, mask, category, name, seed, bottom]"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="run again with the same one to resume")
    parser.add_argument("--server", nargs="+", action="extend", metavar="URL", help="default: 127.0.0.1:8188")
    parser.add_argument("--dry-run", action="store_true", help="check every row, and say what a run would make")
    parser.add_argument(
        "--skip-bad-rows", action="store_true", help="run the good rows, and report the others as failed"
    )
    add_worksheet(parser)
    parser.add_argument("--format", choices=("png", "jpeg", "jpg", "webp"), default="png")
    parser.add_argument("--category", choices=CATEGORIES, help="for rows with none (default: told from each garment)")

    folders = parser.add_argument_group("instead of a sheet: every person in every garment")
    folders.add_argument("--people", type=Path, metavar="DIR")
    folders.add_argument("--garments", type=Path, metavar="DIR")
    folders.add_argument(
        "--masks", type=Path, metavar="DIR", help="NAME or NAME_mask for each person (default: automatic)"
    )

    workflow = parser.add_argument_group("the workflow, and changes to it")
    workflow.add_argument("--workflow", type=Path, metavar="JSON", help="your own, from File > Export (API)")
    workflow.add_argument(
        "--checkpoint",
        metavar="NAME",
        help=f"as ReCatLoader lists it (default: {DEFAULT_CHECKPOINT}). {licence_summary()}",
    )
    add_lora(workflow, "NAME")
    add_preset(workflow, None)
    add_reuse(workflow)
    workflow.add_argument("--steps", type=int)
    workflow.add_argument("--size", metavar="WIDTHxHEIGHT")
    workflow.add_argument("--framing", choices=FRAMINGS)
    workflow.add_argument("--parser", metavar="NAME", help=f"default: {OWN_PARSER}. Licences: {PARSER_LICENCES}")
    add_cut_out(workflow)
    add_compile(workflow)

    review = parser.add_argument_group("checks and other takes")
    review.add_argument(
        "--no-checks", dest="checks", action="store_false", help="do not compare results with their garments"
    )
    review.add_argument(
        "--retakes",
        type=int,
        choices=range(33),
        default=0,
        metavar="N",
        help="try up to N other seeds for a result that fails its check, and keep the best",
    )
    review.add_argument(
        "--rejects", type=Path, metavar="FILE", help="remake these with new seeds; the gallery saves it"
    )

    limits = parser.add_argument_group("limits")
    limits.add_argument(
        "--batch", type=int, choices=range(1, 33), metavar="N", help="rows per job (default: by the server's card)"
    )
    limits.add_argument("--deadline", type=float, default=1800, metavar="SECONDS", help="for one job (default: 1800)")
    limits.add_argument(
        "--patience", type=float, default=120, metavar="SECONDS", help="for a server to come back (default: 120)"
    )


def batch(options: argparse.Namespace) -> int:
    """Make a catalogue on one or more ComfyUI servers. A rerun does only what is missing or changed."""
    from ..batch.connection import DEFAULT_SERVER
    from ..batch.gallery import GALLERY
    from ..batch.ledger import DONE
    from ..batch.rehearsal import rehearse
    from ..batch.run import Options, run_batch
    from ..batch.table import TABLE

    if options.server and not (options.sheet or options.people) and Path(options.server[-1]).is_file():
        options.sheet = Path(options.server.pop())  # --server takes every word that follows it
    if options.retakes and not options.checks:
        raise TryOnError("--retakes needs the checks. Leave out --no-checks.")
    workflow, plan = _workflow(options), _plan(options)
    names = ("checks", "retakes", "rejects", "batch", "deadline", "patience")
    run_options = Options(options.server or [DEFAULT_SERVER], **{name: getattr(options, name) for name in names})
    if options.dry_run:
        print(f"{_counts(plan)}\n{rehearse(plan, options.out, workflow, run_options)}")
        return 0

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cancels our jobs, as Ctrl-C does
    outcomes = run_batch(plan, options.out, workflow, run_options)
    done, flagged = sum(each.status == DONE for each in outcomes), sum(bool(each.flags) for each in outcomes)
    print(f"{done} done, {len(outcomes) - done} failed, {flagged} flagged.", end=" ")
    print(f"See {options.out / GALLERY} and {options.out / TABLE}")
    return 0 if done == len(outcomes) else 1


def _workflow(options: argparse.Namespace) -> "Workflow":
    """The shipped workflow or the user's, with what the flags change in it."""
    from ..batch.workflow import SHIPPED, Workflow

    require_valid_sampling(steps=options.steps)
    workflow = Workflow(options.workflow or SHIPPED)
    width, height = Size.parse(options.size) if options.size else (None, None)
    workflow.override("ReCatLoader", checkpoint=options.checkpoint, compile=options.compile)
    workflow.override("ReCatSampler", preset=options.preset, steps=options.steps, reuse=options.reuse)
    workflow.override("GarmentConcatEncode", width=width, height=height, framing=options.framing)
    workflow.override("ReCatMask", parser=options.parser)
    for choice in options.lora:
        workflow.add_lora(*lora_and_strength(choice))
    if not options.cut_out:
        workflow.keep_garments_whole()
    return workflow


def _plan(options: argparse.Namespace) -> "Plan":
    """The pictures to make. Bad rows stop the command here, unless they are to be skipped."""
    from ..batch.plan import plan_folders, plan_sheet

    suffix = "." + options.format.replace("jpeg", "jpg")
    if options.sheet and not (options.people or options.garments or options.masks):
        plan = plan_sheet(options.sheet, suffix, options.category, options.worksheet)
    elif options.people and options.garments and not options.sheet:
        plan = plan_folders(options.people, options.garments, options.masks, suffix, options.category)
    else:
        raise TryOnError("Give either a sheet, or both --people and --garments.")
    if not (options.skip_bad_rows and plan.items):
        plan.faults.stop_if_any(plan.source, "--skip-bad-rows runs the others." if plan.items else "", in_full=True)
    if plan.faults.found:
        log.warning("These rows are left out:\n%s", plan.faults.summary())
    return plan


def _counts(plan: "Plan") -> str:
    people, garments = {item.row.person for item in plan.items}, {item.row.garment for item in plan.items}
    counts = (
        counted(len(plan.items), "row"),
        counted(len(people), "person", "people"),
        counted(len(garments), "garment"),
    )
    return f"{', '.join(counts)}.{'' if plan.faults.found else ' No problems found.'}"
