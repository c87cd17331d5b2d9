"""Several checkpoints on the same pairs and noise: which is better than the first, and how sure that is."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from recatvton_core.atomic import write_text
from recatvton_core.imaging.contact import contact_sheet, labelled
from recatvton_core.imaging.files import read_image, save_image
from recatvton_core.wording import counted

from ..tables import named_rows_table
from .generating import GARMENTS, RAW, REAL
from .names import HIGHER_IS_BETTER, OF_SETS
from .report import Evaluated
from .scoring import match_folders

_SHOWN = 12
_TESTS = {"paired": "Each person in their own garment.", "unpaired": "Each person in another row's garment."}


class Estimate(NamedTuple):
    """A mean over pictures, and how sure it is."""

    mean: float
    margin: float  # half its 95% interval

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> "Estimate":
        margin = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) if len(values) > 1 else np.inf
        return cls(float(values.mean()), float(margin))

    def __str__(self) -> str:
        return f"{self.mean:.3f} ± {self.margin:.3f}"


def write_comparison(runs: Mapping[str, Evaluated], out: Path) -> list[str]:
    """Writes the report, and returns a verdict on each checkpoint after the first."""
    (first, baseline), *others = runs.items()
    metrics = [metric for metric in baseline.paired.metrics if metric not in OF_SETS]
    values = {
        name: {metric: run.paired.values[metric].double().numpy() for metric in metrics} for name, run in runs.items()
    }
    scores = {name: {metric: Estimate.of(each[metric]) for metric in metrics} for name, each in values.items()}
    differences = {
        name: {metric: Estimate.of(values[name][metric] - values[first][metric]) for metric in metrics}
        for name, _ in others
    }
    verdicts = [_verdict(name, first, each, len(baseline.paired.names)) for name, each in differences.items()]
    leaks = [run.leak for run in runs.values() if run.leak]
    facts = {"verdicts": verdicts, "warnings": leaks, "scores": scores, "differences": differences}
    write_text(out / "report.json", json.dumps(facts, indent=2))

    parts = ["# Comparison", *(f"**{each}**" for each in (*verdicts, *leaks))]
    parts += [
        f"{len(baseline.paired.names)} pairs, each redrawn in its own garment from the same noise, without paste-back. "
        "Means and 95% intervals. Higher is better for ssim and psnr, and lower for every other score.",
        named_rows_table("Checkpoint", scores),
        "## Picture by picture, less the first",
        named_rows_table("Checkpoint", differences),
    ]
    if of_sets := {name: _scores_of_sets(run) for name, run in runs.items() if set(run.paired.metrics) & set(OF_SETS)}:
        note = "These have no interval, and no part in the verdict. They need thousands of pictures."
        parts += ["## The sets as wholes", note, named_rows_table("Checkpoint", of_sets)]
    for test, meaning in _TESTS.items():
        if (baseline.folder / test).is_dir():
            _save_side_by_side(runs, test, out / f"{test}.png")
            parts += [f"## {test.capitalize()} pictures", meaning, f"![]({test}.png)"]
    parts += ["## Each in full", "\n".join(f"- [{name}]({run.folder.name}/report.md)" for name, run in runs.items())]
    write_text(out / "report.md", "\n\n".join(parts) + "\n")
    return verdicts


def _scores_of_sets(run: Evaluated) -> dict[str, float]:
    return {metric: score for metric, score in run.paired.summary().items() if metric in OF_SETS}


def _verdict(name: str, first: str, differences: Mapping[str, Estimate], pairs: int) -> str:
    clear = {metric: each.mean for metric, each in differences.items() if abs(each.mean) > each.margin}
    better = [metric for metric, change in clear.items() if (change > 0) == (metric in HIGHER_IS_BETTER)]
    worse = [metric for metric in clear if metric not in better]
    if better and worse:
        return f"{name} is no clear gain on {first}: better in {', '.join(better)}, but worse in {', '.join(worse)}."
    if better or worse:
        word, other = ("better", "worse") if better else ("worse", "better")
        return f"{name} is {word} than {first} in {', '.join(better or worse)}, and {other} in nothing."
    return f"{name} cannot be told from {first} on {counted(pairs, 'pair')}. Four times as many halve the intervals."


def _save_side_by_side(runs: Mapping[str, Evaluated], test: str, path: Path) -> None:
    """Save every checkpoint's results for pairs from all through the set, chosen without regard to their scores."""
    folders = [run.folder / test for run in runs.values()]
    files = list(match_folders(folders[0] / REAL, folders[0] / GARMENTS, *(each / RAW for each in folders)).items())
    rows = [
        [labelled(read_image(file), label) for file, label in zip(paths, (name, "garment", *runs), strict=True)]
        for name, paths in files[:: max(1, len(files) // _SHOWN)][:_SHOWN]
    ]
    save_image(contact_sheet(rows), path)
