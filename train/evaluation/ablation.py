"""Table 3, and the guidance sweep of Figures 7 and 8."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from matplotlib.figure import Figure

from recatvton_core import TryOn
from recatvton_core.atomic import write_text
from recatvton_core.errors import TryOnError
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.imaging.files import pictures_in, read_image, save_image
from recatvton_core.method.presets import Sampling

from ..data.cache import Cache
from ..data.layouts import Selection
from ..fitting.loop import fit
from ..fitting.presets import TABLE_3
from ..fitting.run_folder import MODEL, SETTINGS, STATE, fingerprint_of
from ..fitting.settings import MAY_CHANGE, Settings, read_settings_file
from ..fitting.starting import settled
from ..fitting.team import Team
from ..tables import named_rows_table
from .generating import GARMENTS, MASKS, RAW, REAL, Generating, ScoringProtocol
from .report import pairings
from .scoring import Scorer

GUIDANCES = (1.0, 1.5, 2.5, 5.0, 7.5)
SWEPT = {"CatVTON": "CatVTON", "Re-CatVTON": "+ GT injection"}  # each recipe's row
# Injection changes nothing in training, so the last two rows share their weights.
_RUNS = dict(zip(TABLE_3, ("catvton", "improved-cfg", "outfit-only", "outfit-only"), strict=True))
_GRID_ROWS = 3

Scores = dict[str, list[float]]  # each metric's value for each seed


def train_rows(cache: Path, out: Path, settings: Settings, team: Team) -> bool:
    """Train the models of Table 3, on the same data, seed and steps. False if a signal stopped it."""
    with Cache.open(cache) as opened:
        contents = opened.contents()
    data, stamp = fingerprint_of(contents), out / "models" / "data.sha256"
    if stamp.exists() and stamp.read_text() != data:
        raise TryOnError(
            f"{stamp.parent} was trained on other data, so the rows would not compare. Choose another --out."
        )
    write_text(stamp, data)
    for row, run in list(_RUNS.items())[:-1]:
        folder, own = out / "models" / run, replace(settings, **TABLE_3[row])
        if (folder / MODEL).exists() and not (folder / STATE).exists():
            _require_same_training(folder, settled(own, contents, None, own.validate_every != 0))
        elif not fit(cache, folder, own, team.device):
            return False
        elif team.is_main:
            (folder / STATE).unlink()  # four times the model's size, and its absence marks the row as trained
    return True


def _require_same_training(folder: Path, settings: Settings) -> None:
    """Refuse a finished row that would have other weights under these settings."""
    earlier = Settings.from_values(read_settings_file(folder / SETTINGS))
    if settings.changes(earlier).keys() - (MAY_CHANGE - {"steps", "learning_rate"}):
        raise TryOnError(
            f"{folder} was trained with other settings, so the rows would not compare. Choose another --out."
        )


@dataclass(frozen=True)
class Ablation:
    """The scoring of those models, at each guidance and seed."""

    selection: Selection
    sampling: Sampling
    seeds: int
    format: str
    scorer: Scorer
    out: Path
    team: Team

    def run(self) -> None:
        wanted = {(row, self.sampling.guidance) for row in TABLE_3}
        wanted |= {(row, guidance) for row in SWEPT.values() for guidance in GUIDANCES}
        load = lru_cache(maxsize=1)(lambda run: TryOn(self.out / "models" / run / MODEL, device=self.team.device))
        ordered = sorted(wanted, key=lambda job: (list(TABLE_3).index(job[0]), job[1]))
        scores = {(row, guidance): self._score(load(_RUNS[row]), row, guidance) for row, guidance in ordered}
        if not self.team.is_main:
            return
        table = {row: scores[row, self.sampling.guidance] for row in TABLE_3}
        sweep = {recipe: {each: scores[row, each] for each in GUIDANCES} for recipe, row in SWEPT.items()}
        write_text(self.out / "ablation.json", json.dumps({"table": table, "sweep": sweep}, indent=2))
        flat = {f"{recipe}, {each}": values for recipe, runs in sweep.items() for each, values in runs.items()}
        parts = [f"# Ablation\n\nWithout paste-back. Mean ± standard deviation over {self.seeds} sampling seeds."]
        parts += [_scores_table("Table 3", table), _scores_table("Guidance", flat)]
        write_text(self.out / "ablation.md", "\n\n".join([*parts, "![](sweep-plot.png)", "![](sweep-grid.png)\n"]))
        _plot(sweep, self.out / "sweep-plot.png")
        self._grid()

    def _folder(self, row: str, guidance: float, seed: int = 0, test: str = "paired") -> Path:
        return self.out / "pictures" / f"row-{list(TABLE_3).index(row) + 1}-guidance-{guidance}-seed-{seed}-{test}"

    def _score(self, tryon: TryOn, row: str, guidance: float) -> Scores:
        """Generate and score one row at one guidance."""
        switches = {name: TABLE_3[row][name] for name in ("inject", "garment_free")}
        sampling, scores = replace(self.sampling, guidance=guidance, reuse="off", **switches), defaultdict(list)
        for seed in range(self.seeds):
            protocol = ScoringProtocol(sampling, tryon.checkpoint.card.size, None, seed, self.format)
            for test in pairings(self.scorer.metrics):
                folder = self._folder(row, guidance, seed, test)
                Generating(tryon, self.selection, protocol, self.team).for_test(test).into(folder)
                if self.team.is_main:
                    measured = self.scorer.measure(folder / REAL, folder / RAW, folder / MASKS, test == "paired")
                    for metric, value in measured.summary().items():
                        scores[f"{test} {metric}"].append(value)
        return scores

    def _grid(self) -> None:
        columns = [self._folder(SWEPT["CatVTON"], GUIDANCES[0]) / GARMENTS]
        columns += [self._folder(row, each) / RAW for row in SWEPT.values() for each in GUIDANCES]
        rows = zip(*(map(read_image, pictures_in(folder)[:_GRID_ROWS]) for folder in columns), strict=True)
        captions = ["garment", *(f"{recipe} {each:g}" for recipe in SWEPT for each in GUIDANCES)]
        save_image(contact_sheet(list(rows), captions, 160), self.out / "sweep-grid.png")


def _scores_table(corner: str, rows: dict[str, Scores]) -> str:
    cells = {name: {metric: _spread(seeds) for metric, seeds in scores.items()} for name, scores in rows.items()}
    return named_rows_table(corner, cells)


def _spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f}" + (f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else "")


def _plot(sweep: dict[str, dict[float, Scores]], path: Path) -> None:
    metrics = list(sweep["CatVTON"][GUIDANCES[0]])
    figure = Figure((3.4 * len(metrics), 3), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for recipe, runs in sweep.items():
            seeds = [scores[metric] for scores in runs.values()]
            axes.plot(GUIDANCES, list(map(statistics.mean, seeds)), "o-", label=recipe)
            axes.fill_between(GUIDANCES, list(map(min, seeds)), list(map(max, seeds)), alpha=0.25)
        axes.set(xlabel="guidance (band: range over seeds)", title=metric)
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)
