"""What surrounds the sampler: start-up, loading, and framing and paste-back of a phone photo."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from recatvton_core.checkpoints.loading import CPU, open_checkpoint
from recatvton_core.demo.drawing import draw
from recatvton_core.imaging.framing import frame_person
from recatvton_core.imaging.garment import frame_garment
from recatvton_core.imaging.paste import paste_back
from recatvton_core.terms import Size

from .harness import GIB, hardware, isolated, peak_gib, report, reset_peak, timed


def median(function: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(timed(function)[0] for _ in range(repeats))


def load(path: Path, stock: bool) -> dict[str, Any]:
    from diffusers import UNet2DConditionModel

    reset_peak(CPU)
    before = peak_gib(CPU)
    if stock:
        seconds, unet = timed(lambda: UNet2DConditionModel.from_pretrained(path, torch_dtype=torch.float16))
    else:
        seconds, unet = timed(lambda: open_checkpoint(path).load(torch.float16))
    loaded, after = sum(parameter.nbytes for parameter in unet.parameters()) / GIB, peak_gib(CPU)
    note = f"peak {after - before:.2f} GiB for {loaded:.2f} GiB of weights" if before and after else ""
    return {"what": f"load as fp16, {'diffusers' if stock else 'ours'}", "s": seconds, "note": note}


def pictures(photo_size: tuple[int, int], size: Size) -> list[dict[str, Any]]:
    drawing = draw(0)
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*photo_size[::-1], 3), np.uint8))
    mask, garment = drawing.mask.resize(photo_size), drawing.garment.resize(photo_size)
    framed = frame_person(photo, mask, size)
    megapixels = f"{photo_size[0] * photo_size[1] / 1e6:.0f} MP"
    jobs: dict[str, Callable[[], object]] = {
        f"frame a {megapixels} photo at {size}": lambda: frame_person(photo, mask, size),
        "paste it back": lambda: paste_back(photo, framed, framed.person),
        f"frame a {megapixels} garment": lambda: frame_garment(garment, size),
    }
    return [{"what": what, "s": median(job)} for what, job in jobs.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, help="a full-size diffusers folder, as `benchmarks.weights` writes")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()

    def command(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run(
            [sys.executable, "-m", "recatvton_core", *arguments], check=True, capture_output=True
        )

    rows = [{"what": "recatvton --help", "s": median(command("--help"))}]
    with tempfile.TemporaryDirectory() as folder:
        rows.append({"what": "recatvton demo, start to picture", "s": median(command("demo", "--out", folder), 3)})
    rows += pictures((3024, 4032), Size(768, 1024)) + pictures((6000, 8000), Size(768, 1024))
    if options.checkpoint:
        rows += [isolated(load, options.checkpoint, stock) for stock in (True, False)]
    report(hardware(CPU), rows, options.json)


if __name__ == "__main__":
    main()
