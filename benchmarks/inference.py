"""Our nodes and Python API beside the authors' pipeline, at full size with random weights, VAE included.

A CPU would take hours, so it runs only the first steps of a long case, and the others are counted at their times.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from recatvton_core.checkpoints.catalogue import VAE
from recatvton_core.checkpoints.store import Store
from recatvton_core.method.presets import Sampling
from recatvton_core.standalone.devices import pick_device, pick_dtype
from recatvton_core.terms import Size

from .baseline import random_unet
from .contenders import BASELINE, COMPILED, FP32, NODES, PYTHON, Case, Models, Timing, contender
from .harness import hardware, isolated, report

_SMALL, _TINY = Size(384, 512), Size(64, 64)
_CPU_STEPS = {"off": 2, "on": 5}  # by reuse: the fewest that hold a step of each kind after the first


class Result(NamedTuple):
    seconds: float
    ran: Case
    picture: NDArray[np.uint8]
    peak_gib: float | None


def cases_at(size: Size) -> dict[str, Case]:
    return {
        "paper, exact": Case(size, reuse="off"),
        "paper, reuse": Case(size, reuse="on"),
        "turbo": Case(size, "turbo"),
        "distilled": Case(size, steps=4, reuse="off", sampler="euler", guidance=1.0),
    }


def shortened(case: Case, device: torch.device) -> Case:
    return (
        replace(case, steps=_CPU_STEPS[str(case.reuse)]) if device.type == "cpu" and case.sampling.steps > 25 else case
    )


def projected(timing: Timing, ran: Sampling, wanted: Sampling) -> float:
    """The time that was measured, and for each step left out the time of one of its kind."""

    def kinds(sampling: Sampling) -> list[bool]:
        return [sampling.reuse != "on" or step in sampling.whole_steps for step in range(sampling.steps)]

    seconds = timing.seconds
    if ran == wanted:
        return seconds
    for kind in set(kinds(wanted)):
        times = np.diff(timing.step_ends)[np.array(kinds(ran)[1:]) == kind]
        seconds += (kinds(wanted).count(kind) - kinds(ran).count(kind)) * float(times.mean())
    return seconds


def measure(name: str, models: Models, cases: list[Case]) -> dict[Case, Result]:
    results, on_cpu = {}, models.device.type == "cpu"
    with contender(name, models) as run:
        for case in cases:
            ran = shortened(case, models.device)
            if name != FP32:  # to load, prove, compile and capture. A CPU does little of that for each size
                run(
                    replace(ran, size=_TINY)
                    if on_cpu and name != COMPILED
                    else replace(ran, steps=1 if on_cpu else ran.steps),
                    9,
                )
            timings = [run(ran, take) for take in range(1 if on_cpu or name == FP32 else 5)]
            seconds = statistics.median(projected(each, ran.sampling, case.sampling) for each in timings)
            results[case] = Result(seconds, ran, timings[0].picture, timings[-1].peak_gib)
            print(f"{name}, {case}: {seconds:.3f} s", flush=True)
    return results


def table(size: Size, cases: dict[str, Case], models: Models, contenders: list[str]) -> list[dict[str, Any]]:
    paper = cases_at(size)["paper, exact"]
    results = {
        name: isolated(measure, name, models, [paper] if name in (BASELINE, COMPILED) else list(cases.values()))
        for name in contenders
    }
    # Errors are against the same steps in fp32 and, for `paper`, without reuse. A CPU has time for the smallest.
    short = {result.ran for each in results.values() for result in each.values() if result.ran.reuse}
    short = short if models.device.type != "cpu" or size == _SMALL else set()
    exact = {ran: replace(ran, reuse="off") for ran in short}
    exact |= {case: case for case in cases.values() if not case.reuse and models.device.type != "cpu"}
    references = isolated(measure, FP32, models, list(exact.values())) if exact else {}

    rows = []
    for label, case in {"paper, exact": paper, **cases}.items():
        for name, result in ((name, each[case]) for name, each in results.items() if case in each):
            row: dict[str, Any] = {"size": str(size), "case": label, "path": name, "s": result.seconds}
            row |= {
                f"x {other}": results[other][paper].seconds / result.seconds
                for other in (BASELINE, COMPILED)
                if other in results
            }
            if result.ran in exact:
                truth = references[exact[result.ran]].picture.astype(float)
                row["error"] = float(np.linalg.norm(result.picture - truth) / np.linalg.norm(truth - truth.mean()))
            rows.append(row | {"peak GiB": result.peak_gib, "steps run": result.ran.sampling.steps})
    return rows


def _write_weights(folder: Path) -> None:
    random_unet().half().save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--sizes", nargs="+", type=Size.parse, default=[_SMALL, Size(768, 1024)])
    parser.add_argument("--cases", nargs="+", choices=cases_at(_SMALL), default=list(cases_at(_SMALL)))
    others = [COMPILED, PYTHON, NODES]
    parser.add_argument("--paths", nargs="+", choices=others, default=others, help="beside the baseline")
    parser.add_argument("--vae", default=VAE, metavar="NAME|PATH")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    device, rows = pick_device(options.device), []
    with tempfile.TemporaryDirectory() as scratch:
        models = Models(Path(scratch, "weights"), Store().locate(options.vae), device)
        isolated(_write_weights, models.unet)
        for size in options.sizes:
            rows += table(
                size, {name: cases_at(size)[name] for name in options.cases}, models, [BASELINE, *options.paths]
            )
    report(f"{hardware(device)}, {pick_dtype('auto', device)}", rows, options.json)


if __name__ == "__main__":
    main()
