"""What each way of saving work costs: the distance from the converged picture, against passes through the UNet."""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor
from tqdm.auto import tqdm

from recatvton_core import TryOn
from recatvton_core.demo.drawing import UNSEEN, draw
from recatvton_core.imaging.pixels import to_image, to_pixels
from recatvton_core.method.presets import PRESETS, Sampling
from recatvton_core.parsing.network import normalised
from recatvton_core.sheets import Faults, read_sheet

from .harness import report

_CONVERGED = Sampling("dpmpp", 100, reuse="off")
_MEASURES = ("latent distance", "DINOv2 distance")


def passes(sampling: Sampling) -> float:
    """One is one branch over the whole canvas."""
    total = 0.0
    for step in range(sampling.steps):
        branches = 1 if sampling.guidance_at(step) == 1 else 2
        if sampling.reuse == "off" or step in sampling.whole_steps:
            total += branches
        else:
            total += branches / 2
    return total


def candidates() -> list[tuple[str, Sampling]]:
    """Each with the name of its family."""
    families: dict[str, dict[str, Any]] = {
        "even steps": {"aligned": False},
        "aligned": {},
        "aligned, first 60% guided": {"guided_share": 0.6},
        "aligned, reuse": {"reuse": "on"},
    }
    return [
        (name, Sampling("dpmpp", steps, **{"aligned": True, "reuse": "off"} | settings))
        for (name, settings), steps in product(families.items(), (6, 7, 8, 10, 12, 14))
    ]


@torch.no_grad()
def sweep(checkpoint: str, sheet: Path | None, count: int) -> list[dict[str, Any]]:
    tryon = TryOn(checkpoint)
    if sheet:
        rows = read_sheet(sheet, Faults())[:count]
        inputs: list[Any] = [tryon.inputs(row.person, row.garment, row.mask, category=row.category) for row in rows]
    else:
        inputs = [draw(UNSEEN + row)._replace(garment=draw(UNSEEN + count + row).garment) for row in range(count)]
    pixels = (to_pixels([getattr(each, role) for each in inputs]) for role in ("person", "mask", "garment"))
    condition, backbone = tryon.generator.encode(*pixels), tryon.finder.parsers.own().backbone

    def result(sampling: Sampling) -> tuple[Tensor, Tensor]:
        latents = tryon.generator.sample(condition, sampling, range(len(inputs)))
        pictures = [to_image(each).resize((168, 224)) for each in tryon.generator.decode(latents)]
        return latents * condition.mask, backbone(normalised(pictures).to(tryon.device)).tokens.float()

    converged, found = result(_CONVERGED), []
    for family, sampling in tqdm(candidates()):
        distances = (
            float(((ours - exact).flatten(1).norm(dim=1) / exact.flatten(1).norm(dim=1)).mean())
            for ours, exact in zip(result(sampling), converged, strict=True)
        )
        row = {"model": "photos" if sheet else "drawings", "family": family, "steps": sampling.steps}
        found.append(row | {"passes": passes(sampling), **dict(zip(_MEASURES, distances, strict=True))})
    return found


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    models = list(dict.fromkeys(row["model"] for row in rows))
    figure = Figure((10, 3.6 * len(models)), layout="constrained")
    for axes, (model, measure) in zip(figure.subplots(len(models), 2).flat, product(models, _MEASURES), strict=True):
        for family in dict.fromkeys(row["family"] for row in rows):
            points = [(row["passes"], row[measure]) for row in rows if (row["model"], row["family"]) == (model, family)]
            axes.plot(*zip(*points, strict=True), "o-", label=family, markersize=4)
        axes.axvline(passes(PRESETS["turbo"]), color="grey", linestyle=":", label="turbo's cost")
        axes.set(xlabel="passes", ylabel=measure, title=model, ylim=(0, None))
    figure.axes[0].legend(fontsize=8)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", nargs=2, metavar=("CHECKPOINT", "SHEET"), help="beside the demo model")
    parser.add_argument("--count", type=int, default=8, help="pictures for each setting")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    rows = sweep(options.photos[0], Path(options.photos[1]), options.count) if options.photos else []
    rows += sweep("demo", None, options.count)
    report("Against 100 steps of DPM++ from the same noise", rows, options.json)
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
