import pytest
import torch

from benchmarks.baseline import random_unet
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.engine import Engine
from support.models import SMALL, error, narrow_unet, small_oracle

CPU = torch.device("cpu")


@torch.no_grad()
def compare(ours, oracle, height, width):
    canvas = torch.randn(2, 9, height, width, generator=torch.Generator().manual_seed(1))
    timestep = torch.tensor([981.0, 1.0])
    expected = oracle(canvas, timestep, None).sample
    engine = Engine(ours)
    engine.prepare(Setup(CPU, ours.dtype))
    assert error(ours(canvas, timestep), expected) < 1e-4
    assert error(engine(canvas, timestep), expected) < 1e-4


@pytest.mark.parametrize(("height", "width"), [(32, 12), (26, 9), (2, 1), (16, 40)])
def test_matches_diffusers_at_any_size(height, width):
    compare(open_checkpoint(SMALL).load(torch.float32), small_oracle(), height, width)


def test_matches_diffusers_with_other_levels(tmp_path):
    oracle = narrow_unet(
        block_out_channels=(32, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
    )
    oracle.save_pretrained(tmp_path)
    compare(open_checkpoint(tmp_path).load(torch.float32), oracle, 16, 6)


def test_matches_diffusers_at_full_size(tmp_path):
    oracle = random_unet()
    oracle.save_pretrained(tmp_path / "VITON-HD-512" / "unet")
    checkpoint = open_checkpoint(tmp_path / "VITON-HD-512")
    ours = checkpoint.load(torch.float32)
    checkpoint.path.unlink()  # 3.4 GB, and loaded weights must not depend on it
    assert round(oracle.num_parameters() / 1e6, 2) == 859.54
    assert round(checkpoint.parameters / 1e6, 2) == 815.57
    assert checkpoint.card.categories == ("upper",)
    compare(ours, oracle, 32, 16)
