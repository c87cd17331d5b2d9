"""Our training step beside a plain diffusers loop that encodes its pictures at each step. Full size, random weights."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMScheduler
from torch import Tensor

from recatvton_core.checkpoints.card import Distilled
from recatvton_core.method.presets import Sampling
from recatvton_core.model.config import Architecture
from recatvton_core.model.unet import UNet
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone.devices import pick_device
from recatvton_core.terms import Size
from recatvton_train.data.cache import PLANES, Cache, Contents
from recatvton_train.fitting.batches import Batches
from recatvton_train.fitting.distillation import Distillation
from recatvton_train.fitting.learner import Learner, make_accelerator
from recatvton_train.fitting.objective import Objective, Teaching
from recatvton_train.fitting.presets import STUDENTS, TRAINING_PRESETS
from recatvton_train.fitting.settings import Settings

from . import baseline
from .harness import hardware, isolated, peak_gib, report, reset_peak, timed

RUNS: dict[str, dict[str, Any]] = {
    "baseline": TRAINING_PRESETS["vitonhd"],
    "vitonhd": TRAINING_PRESETS["vitonhd"],
    "vitonhd --compile": TRAINING_PRESETS["vitonhd"] | {"compile": True},
    "finetune": TRAINING_PRESETS["finetune"],
    "lora": TRAINING_PRESETS["lora"],
    "distill": STUDENTS["full"],
    "distill --mode lora": STUDENTS["lora"] | {"mode": "lora"},
}


def plain_loop(settings: Settings, size: Size, device: torch.device) -> Callable[[], object]:
    """The paper's recipe as one would first write it."""
    with device:
        unet, vae = baseline.random_unet().train(), baseline.random_vae().bfloat16()
    optimizer, scheduler = torch.optim.AdamW(unet.parameters(), 1e-5), DDPMScheduler(**baseline.BETAS)
    count = min(settings.micro_batch, settings.batch)
    person, garment = 2 * torch.rand(2, count, 3, size.height, size.width, device=device) - 1
    mask = (person[:, :1] > 0).float()

    def loss() -> Tensor:
        whole, hidden, cloth = (baseline.encode(vae, each).float() for each in (person, person * (1 - mask), garment))
        height, small = whole.shape[2], torch.nn.functional.interpolate(mask, size=whole.shape[2:])
        keep, timestep = torch.rand(count, 1, 1, 1, device=device) > 0.1, torch.randint(1000, (count,), device=device)
        noise = torch.randn_like(whole)
        noisy, noisy_cloth = (
            scheduler.add_noise(*each, timestep) for each in ((whole, noise), (cloth, torch.randn_like(cloth)))
        )
        lower = keep * torch.cat([noisy_cloth, torch.zeros_like(small), cloth], dim=1)

        def predict(upper: Tensor) -> Tensor:
            with torch.autocast(device.type, torch.bfloat16):
                canvas = torch.cat([torch.cat([upper, small, hidden], dim=1), lower], dim=2)
                return unet(canvas, timestep, None).sample[:, :, :height].float()

        spread = (1 - scheduler.alphas_cumprod[timestep]).sqrt().view(-1, 1, 1, 1)
        with torch.no_grad():
            correction = spread**10 * (noise - predict(noisy))
        return torch.nn.functional.mse_loss(predict(noisy + spread * correction), noise + correction)

    def step() -> None:
        for _ in range(settings.batch // count):
            loss().backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def our_loop(settings: Settings, size: Size, device: torch.device, cache: Cache) -> Callable[[], object]:
    keys = [str(index) for index in range(settings.batch)]
    cache.begin({})
    cache.add(keys, torch.randn(len(keys), PLANES, size.height // 8, size.width // 8))
    cache.finish(Contents(str(size), ["upper"], keys, [], keys))
    accelerator = make_accelerator("bf16", device.type)
    teaching: Teaching = Objective()
    if settings.student_steps:
        teacher = Engine(
            UNet(Architecture(), device=device, dtype=torch.bfloat16).to(memory_format=torch.channels_last)
        )
        teacher.prepare(Setup(device, torch.bfloat16, graphs=False))
        sampling = Sampling("dpmpp", settings.teacher_steps, aligned=True)
        teaching = Distillation(teacher, sampling, Distilled("euler", settings.student_steps).sampling)
    learner = Learner(UNet(Architecture(), device=device), settings, teaching, accelerator)
    steps = Batches(cache, cache.contents(), settings, device).starting_at(0)
    return lambda: learner.advance(next(steps))


def measure(run: str, overrides: dict[str, Any], size: Size, device: torch.device, steps: int) -> dict[str, Any]:
    settings = Settings.from_values(RUNS[run] | overrides)
    with tempfile.TemporaryDirectory() as folder, Cache.open(Path(folder), create=True) as cache:
        step = plain_loop(settings, size, device) if run == "baseline" else our_loop(settings, size, device, cache)
        first = timed(step)[0]
        if steps:
            reset_peak(device)
        seconds = statistics.median(timed(step)[0] for _ in range(steps)) if steps else first
        del step
    return {
        "run": run,
        "batch": f"{settings.batch} by {min(settings.batch, settings.micro_batch)}",
        "samples/s": settings.batch / seconds,
        "peak GiB": peak_gib(device),
        "reserved GiB": torch.cuda.max_memory_reserved() / 2**30 if device.type == "cuda" else None,
        "first step s": first,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--size", default="384x512")
    parser.add_argument("--batch", type=int, help="default: each preset's")
    parser.add_argument("--steps", type=int, default=2, help="after the first. 0 times the first")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    device, size = pick_device(options.device), Size.parse(options.size)
    overrides = {"batch": options.batch} if options.batch else {}
    rows = [isolated(measure, run, overrides, size, device, options.steps) for run in options.runs]
    report(f"{hardware(device)}, bf16, {size}", rows, options.json)


if __name__ == "__main__":
    main()
