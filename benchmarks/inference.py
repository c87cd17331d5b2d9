"""Our sampling beside the authors' pipeline, at full size with random weights, from framed pixels to pixels."""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from recatvton_core.method.canvas import Condition
from recatvton_core.method.presets import PRESETS
from recatvton_core.method.switches import RECIPES
from recatvton_core.model.config import Architecture
from recatvton_core.model.unet import unet_from_weights
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone.devices import pick_device, pick_dtype
from recatvton_core.standalone.generator import Generator
from recatvton_core.standalone.sampling import denoise
from recatvton_core.standalone.vae import Vae

from . import baseline
from .harness import hardware, isolated, peak_gib, report, reset_peak, timed

PATHS = ("baseline", "baseline compiled", "ours", "ours compiled")
REFERENCE = "eager fp32"


@dataclass(frozen=True)
class Case:
    preset: str = "paper"
    steps: int = 50
    scale: int = 1  # of 384x512
    batch: int = 1
    vae: bool = True

    def __str__(self) -> str:
        steps = f"{self.steps} steps" if self.vae else "one step, no VAE"
        return f"{self.preset}, {384 * self.scale}x{512 * self.scale}, batch {self.batch}, {steps}"

    def inputs(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """Person, mask and garment, as pixels or as latents."""
        generator = torch.Generator().manual_seed(0)
        height, width = 64 * self.scale, 48 * self.scale
        person, garment = torch.rand(2, self.batch, 4, height, width, generator=generator)
        mask = torch.zeros(self.batch, 1, height, width)
        mask[:, :, height // 4 : -height // 4, width // 4 : -width // 4] = 1
        if not self.vae:
            return person.to(device), mask.to(device), garment.to(device)
        person, mask, garment = (
            torch.nn.functional.interpolate(part[:, :3], scale_factor=8).permute(0, 2, 3, 1).contiguous()
            for part in (person, mask, garment)
        )
        return person, mask[..., 0], garment


def cases_for(device: torch.device) -> dict[Case, Case | None]:
    """Each case, and the shorter one (if any) on which its error and first-run cost are measured."""
    small = [Case(name, sampling.steps) for name, sampling in PRESETS.items()]
    large = [Case(scale=2), Case(batch=8)]
    if device.type == "cuda":
        return {case: case if case in small else replace(case, steps=4) for case in small + large}
    one_step = [replace(case, steps=1, vae=False) for case in (Case(), *large)]
    return {one_step[0]: replace(one_step[0], steps=2), **dict.fromkeys([*small, *one_step[1:]])}


def contender(path: str, device: torch.device, dtype: torch.dtype) -> Callable[..., Tensor]:
    with device:
        unet, vae = (torch.nn.Module.to(model, dtype) for model in (baseline.random_unet(), baseline.random_vae()))
    if path.startswith("baseline"):
        if path.endswith("compiled"):
            unet = torch.compile(unet.to(memory_format=torch.channels_last), mode="reduce-overhead")
        return lambda case, person, mask, garment: (
            baseline.try_on(unet, vae, person, mask, garment, case.steps)
            if case.vae
            else baseline.denoise(unet, person.to(dtype), mask.to(dtype), garment.to(dtype), case.steps, seed=0)
        )

    weights = {name: value for name, value in unet.state_dict().items() if ".attn2." not in name}
    ours = unet_from_weights(Architecture(), weights).to(memory_format=torch.channels_last)
    compiled = path.endswith("compiled")
    generator, recipe = Generator(Engine(ours), Vae(vae, compiled), compiled), RECIPES["recatvton"]

    def run(case: Case, *inputs: Tensor) -> Tensor:
        sampling, seeds = replace(PRESETS[case.preset], steps=case.steps), [0] * case.batch
        condition = generator.encode(*inputs) if case.vae else Condition(*inputs)
        if path == REFERENCE:
            latents = denoise(ours, condition, recipe, sampling, seeds)
        else:
            latents = generator.sample(condition, recipe, sampling, seeds)
        return generator.decode(latents) if case.vae else latents

    return run


def measure(path: str, cases: dict[Case, Case | None], device: torch.device, dtype: torch.dtype) -> dict[Case, Any]:
    if path == REFERENCE:
        torch.backends.cudnn.allow_tf32 = False
    run, results = contender(path, device, dtype), {}

    def once(case: Case) -> tuple[float, Tensor]:
        inputs = case.inputs(device)
        return timed(lambda: run(case, *inputs).float().cpu())

    for case, probe in cases.items():
        result: dict[str, Any] = {}
        if probe:
            cold, output = once(probe)
            result["output"] = output.numpy()
        if path != REFERENCE:
            if probe:
                result["first run, extra s"] = max(0.0, cold - once(probe)[0])
            reset_peak(device)
            repeats = 5 if case == probe and device.type == "cuda" else 2 if probe else 1
            result |= {"s": statistics.median(once(case)[0] for _ in range(repeats)), "peak GiB": peak_gib(device)}
        results[case] = result
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--paths", nargs="+", choices=PATHS[1:], help="beside the baseline (default: all that can run)")
    parser.add_argument("--quick", action="store_true", help="only the first case")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    device = pick_device(options.device)
    dtype = pick_dtype(options.precision, device)
    cases = dict(list(cases_for(device).items())[: 1 if options.quick else None])
    reference = isolated(measure, REFERENCE, cases, device, torch.float32)

    rows = []
    theirs: dict[Case, Any] = {}
    for path in ["baseline", *(options.paths or (PATHS[1:] if device.type == "cuda" else ["ours"]))]:
        chosen = [case for case in cases if case.preset == "paper" or path.startswith("ours")]
        chosen = chosen[:1] if path == "baseline compiled" else chosen  # each shape costs minutes to compile
        results = isolated(measure, path, {case: cases[case] for case in chosen}, device, dtype)
        theirs = theirs or results
        for case, result in results.items():
            row = {"case": str(case), "path": path, "s": result["s"]}
            row["x baseline"] = theirs[case if case in theirs else Case()]["s"] / result["s"]
            if "output" in result:
                found, exact = (torch.from_numpy(each["output"]) for each in (result, reference[case]))
                row["error"] = float((found - exact).norm() / (exact - exact.mean()).norm())
            rows.append(row | {name: result.get(name) for name in ("peak GiB", "first run, extra s")})
    order = [str(case) for case in cases]
    report(f"{hardware(device)}, {dtype}", sorted(rows, key=lambda row: order.index(row["case"])), options.json)


if __name__ == "__main__":
    main()
