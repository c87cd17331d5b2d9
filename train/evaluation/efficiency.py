"""Tables 6 and 7 for a loaded model."""

import statistics
import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from recatvton_core import TryOn
from recatvton_core.method.canvas import VAE_FACTOR
from recatvton_core.model.config import INPUT_CHANNELS, Architecture
from recatvton_core.model.unet import UNet
from recatvton_core.terms import Size

from .generating import ScoringProtocol


def count_flops(architecture: Architecture, size: Size) -> dict[str, float]:
    """The work in one pass through the UNet. The paper's figure leaves out attention's two products."""
    canvas = torch.empty(1, INPUT_CHANNELS, 2 * size.height // VAE_FACTOR, size.width // VAE_FACTOR, device="meta")
    with FlopCounterMode(display=False) as counter:
        UNet(architecture, device="meta")(canvas, torch.empty(1, device="meta"))
    counts = {str(operation): flops / 1e9 for operation, flops in counter.get_flop_counts()["Global"].items()}
    layers = sum(flops for name, flops in counts.items() if "bmm" not in name and "attention" not in name)
    return {"GFLOPs": sum(counts.values()), "GFLOPs without attention products": layers}


def measure_efficiency(tryon: TryOn, protocol: ScoringProtocol) -> dict[str, float]:
    """Size, work, time and memory. On a GPU, as in the paper: batch 1, 5 runs to warm up, then the mean of 30."""
    generator, size, on_gpu = tryon.generator, protocol.size, tryon.device.type == "cuda"
    picture, mask = torch.rand(1, size.height, size.width, 3), torch.ones(1, size.height, size.width)

    def run() -> float:
        start = time.perf_counter()
        generator.decode(generator.sample(generator.encode(picture, mask, picture), protocol.sampling, [0])).cpu()
        return time.perf_counter() - start

    facts = {"parameters (M)": tryon.checkpoint.parameters / 1e6, **count_flops(tryon.checkpoint.architecture, size)}
    if not on_gpu:
        return facts | {"s per image": run()}
    for _ in range(5):
        run()
    torch.cuda.reset_peak_memory_stats(tryon.device)
    facts["s per image"] = statistics.mean(run() for _ in range(30))
    return facts | {"peak GiB": torch.cuda.max_memory_allocated(tryon.device) / 2**30}
