"""From weights to Tables 1, 2, 5, 6 and 7."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch

from recatvton_core import TryOn, __version__
from recatvton_core.atomic import write_text
from recatvton_core.errors import log
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.imaging.files import read_image, save_image

from ..data.layouts import DataSet, Selection
from ..tables import named_rows_table
from . import published
from .efficiency import measure_efficiency
from .generating import GARMENTS, JPEG_QUALITY, MASKS, PASTED, PROTOCOL, RAW, REAL, Generating, leak_note
from .names import HIGHER_IS_BETTER, OF_SETS
from .scoring import Measurements, Scorer, match_folders, small_sample_note

VARIANTS = {PASTED: "with paste-back", RAW: "without paste-back"}
_LIBRARIES = ("torch", "diffusers", "transformers", "torchmetrics", "clean-fid", "scikit-image", "pillow")
_EXTREMES = 4


class Evaluated(NamedTuple):
    """What a comparison needs of one checkpoint's evaluation."""

    folder: Path
    paired: Measurements  # without paste-back
    leak: str | None


def pairings(metrics: Sequence[str]) -> list[str]:
    """The tests to run. An unpaired one has no true picture to compare with, so it needs a metric of sets."""
    return ["paired", "unpaired"] if set(metrics) & set(OF_SETS) else ["paired"]


def evaluate(generating: Generating, scorer: Scorer, out: Path, parsed: Path | None = None) -> Evaluated | None:
    """Generate each test, score it, and write the report. Only the main process gets a result."""
    tryon, tests = generating.tryon, pairings(scorer.metrics)
    sets = {test: generating.for_test(test).into(out / test, parsed) for test in tests}
    if not generating.team.is_main:
        return None
    data = sets["paired"]
    if leak := leak_note(tryon, data.pairs):
        log.warning(leak)
    measured = {
        (test, variant): scorer.measure(out / test / REAL, out / test / variant, out / test / MASKS, test == "paired")
        for test in tests
        for variant in VARIANTS
    }
    _save_extremes(measured["paired", RAW], out)
    device = torch.cuda.get_device_name(tryon.device) if tryon.device.type == "cuda" else tryon.device.type
    facts: dict[str, Any] = {
        "scores": _scores(data, generating.selection, measured),
        "efficiency": {
            f"this run ({device})": measure_efficiency(tryon, generating.protocol),
            "Re-CatVTON (published, H200)": published.EFFICIENCY,
        },
        "warning": small_sample_note(len(data.pairs), scorer.metrics),
        "trained_on_test_pairs": leak,
        "protocol": _protocol_facts(tryon, out, tests),
        "versions": _versions(),
    }
    write_text(out / "report.json", json.dumps(facts, indent=2))
    write_text(out / "report.md", _markdown(facts))
    return Evaluated(out, measured["paired", RAW], leak)


def _protocol_facts(tryon: TryOn, out: Path, tests: list[str]) -> dict[str, Any]:
    return json.loads((out / "paired" / PROTOCOL).read_bytes()) | {
        "checkpoint": "/".join(tryon.checkpoint.path.parts[-2:]),
        "jpeg_quality": JPEG_QUALITY,
        "lpips": "SqueezeNet",
        "kid": "x1000",
        "unpaired": "unpaired" in tests,
    }


def _versions() -> dict[str, str]:
    return {"recatvton": __version__, "python": platform.python_version()} | {
        name: version(name) for name in _LIBRARIES
    }


def _scores(data: DataSet, selection: Selection, measured: dict[tuple[str, str], Measurements]) -> dict[str, Any]:
    """A table for the whole split and, if it has several, for each category."""
    categories = dict.fromkeys(pair.category for pair in data.pairs if pair.category)
    whole = selection.category if selection.category and data.kind == "DressCode" else "all"
    tables = {}
    for group in [whole, *(categories if len(categories) > 1 else ())]:
        names = {pair.name for pair in data.pairs if group in ("all", pair.category)}
        rows: dict[str, dict[str, float]] = {}
        for (test, variant), measurements in measured.items():
            row = rows.setdefault(f"this run, {VARIANTS[variant]}", {})
            row |= {f"{test} {metric}": value for metric, value in measurements.summary(names).items()}
        for method, values in published.QUALITY.get((data.kind, group), {}).items():
            rows[f"{method} (published)"] = dict(zip(published.SCORE_NAMES, values, strict=True))
        tables[f"{data.kind}, {group}: {len(names)} pairs"] = rows
    return tables


def _save_extremes(measured: Measurements, out: Path) -> None:
    files = match_folders(*(out / "paired" / folder for folder in (GARMENTS, REAL, RAW)))
    metric = next((name for name in ("garment_error", "lpips", "ssim", "psnr") if name in measured.values), None)
    if metric:
        order = measured.values[metric].argsort(descending=metric in HIGHER_IS_BETTER).tolist()
        pairs = list(zip(order, reversed(order), strict=True))[: max(1, min(_EXTREMES, len(order) // 2))]
        rows = [[read_image(path) for index in pair for path in files[measured.names[index]]] for pair in pairs]
        captions = ["garment", "real", f"best by {metric}", "garment", "real", f"worst by {metric}"]
        save_image(contact_sheet(rows, captions), out / "extremes.png")


def _markdown(facts: dict[str, Any]) -> str:
    parts = ["# Evaluation", "Rows marked (published) are copied from the paper: 384x512, on the whole test split."]
    parts += ["Higher is better for ssim and psnr, and lower for every other score."]
    parts += [f"**{facts[name]}**" for name in ("trained_on_test_pairs", "warning") if facts[name]]
    for title, rows in (*facts["scores"].items(), ("Efficiency", facts["efficiency"])):
        parts += [f"## {title}", named_rows_table("", rows)]
    parts += ["## Best and worst", "![Paired results without paste-back](extremes.png)"]
    for title in ("protocol", "versions"):
        parts += [f"## {title.capitalize()}", f"```json\n{json.dumps(facts[title], indent=2)}\n```"]
    return "\n\n".join(parts) + "\n"
