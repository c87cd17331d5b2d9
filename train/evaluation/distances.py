"""Distances between two sets of feature vectors, by torchmetrics."""

import torch
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance


class _AsGiven(nn.Module):
    """A stand-in for torchmetrics' network, since we bring the features ourselves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.num_features = width

    def forward(self, features: Tensor) -> Tensor:
        return features


def frechet(real: Tensor, generated: Tensor) -> float:
    """The Frechet distance, as FID takes it."""
    metric = FrechetInceptionDistance(_AsGiven(real.shape[1]), sync_on_compute=False)
    metric.update(real.double(), real=True)
    metric.update(generated.double(), real=False)
    return float(metric.compute())


def kernel(real: Tensor, generated: Tensor) -> float:
    """KID times 1000, over 100 seeded subsets of up to 1000, as clean-fid takes them."""
    size = min(len(real), len(generated), 1000)
    metric = KernelInceptionDistance(_AsGiven(real.shape[1]), subsets=100, subset_size=size, sync_on_compute=False)
    metric.update(real.double(), real=True)
    metric.update(generated.double(), real=False)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return 1000 * float(metric.compute()[0])
