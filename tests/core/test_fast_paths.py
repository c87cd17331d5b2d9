"""Every fast path against the plain kernels at a higher precision."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from benchmarks.baseline import random_vae
from recatvton_core import TryOnError
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.model.kernels import PLAIN
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.cpu import CpuKernels
from recatvton_core.speed.cuda import CudaKernels
from recatvton_core.speed.engine import Engine
from recatvton_core.speed.graphs import Replayer
from recatvton_core.standalone.vae import Vae
from support.models import ROOT, SMALL, error

CUDA = torch.device("cuda", 0)
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(autouse=True)
def no_grad():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def randomised(layer, device):
    for parameter in layer.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    return layer.to(device, memory_format=torch.channels_last)


def check_kernels(kernels, device, width=40, tolerance=2e-4):
    """Odd sizes, and a mean far from zero: the hard case for a variance in fp32."""
    kernels.smallest_own_norm = 0
    x = (torch.randn(2, width, 9, 7, device=device) + 30).contiguous(memory_format=torch.channels_last)
    tokens = torch.randn(2, 13, width, device=device)
    conv, group, wide = (
        randomised(layer, device)
        for layer in (nn.Conv2d(width, width, 3, padding=1), nn.GroupNorm(4, width), nn.Linear(width, 8 * width))
    )
    norms = [randomised(nn.LayerNorm(width), device) for _ in range(2)]
    shift = torch.randn(2, width, device=device)

    def results(k, x, tokens, shift):
        return (
            k.group_norm(group, x, silu=True),
            k.group_norm(group, x.contiguous(), silu=False),
            k.group_norm(group, x.clone(), silu=True, overwrite=True),
            k.group_moments(group, x[:, :, 2:])[:, 0],
            k.group_moments(group, x - 30),
            k.group_norm_by(group, x, k.group_moments(group, 2 * x - 30), silu=True),
            k.conv_shift_norm(conv, x - 30, shift, group),
            k.conv_add(conv, x - 30, x),
            k.layer_norm(norms[0], tokens),
            *k.add_norms(tokens, tokens.flip(1), *norms),
            k.geglu(wide, tokens),
            k.upsample(conv, x - 30, (18, 14)),
            k.upsample(conv, x - 30, (17, 14)),
        )

    found = results(kernels, x, tokens, shift)
    nn.ModuleList([conv, group, wide, *norms]).double()
    for ours, exact in zip(found, results(PLAIN, x.double(), tokens.double(), shift.double()), strict=True):
        assert error(ours, exact) < (2e-3 if x.is_cuda else tolerance)  # CUDA convolves in TF32


def test_kernels_on_the_cpu():
    check_kernels(CudaKernels(), "cpu")
    check_kernels(CpuKernels(), "cpu")


def test_triton_kernels_under_the_interpreter():
    """Triton reads its switch on import, so this test runs itself again in a process that has it set."""
    pytest.importorskip("triton")
    if INTERPRETED:
        from recatvton_core.speed.fused import FusedKernels

        check_kernels(FusedKernels(), "cpu", tolerance=1e-5)
    else:
        command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "under_the_interpreter"]
        assert subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, cwd=ROOT).returncode == 0


def test_blocked_attention_is_as_exact_as_bf16_allows():
    query, key, value = torch.randn(3, 2, 2, 2100, 40).bfloat16()
    expected = PLAIN.attention(query.float(), key.float(), value.float())
    assert error(CpuKernels().attention(query, key, value), expected) < 8e-3


def test_compile_is_refused_where_it_cannot_work():
    with pytest.raises(TryOnError, match="NVIDIA"):
        Engine(open_checkpoint(SMALL).load(torch.float32)).prepare(
            Setup(torch.device("cpu"), torch.float32, compile=True)
        )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
def test_changed_weights_take_effect_in_the_next_run(device):
    device = torch.device(device)
    unet = open_checkpoint(SMALL).load(torch.float32, device)
    engine, canvas, timestep = Engine(unet), torch.randn(2, 9, 32, 16, device=device), torch.ones(2, device=device)
    query, upsampler = (
        unet.mid_block.attentions[0].transformer_blocks[0].attn1.to_v,
        unet.up_blocks[2].upsamplers[0].conv,
    )
    for change in (
        lambda: None,
        lambda: upsampler.weight.mul_(-2),
        lambda: query.weight.mul_(9),
        lambda: setattr(query, "weight", nn.Parameter(-query.weight)),
        lambda: unet.cpu().to(device),
    ):
        change()
        engine.prepare(Setup(device, torch.float32))
        for _ in range(3):
            canvas = canvas.roll(1, 2)
            assert error(engine(canvas, timestep), unet(canvas, timestep)) < 3e-3


@pytest.mark.cuda
@pytest.mark.parametrize("width", [40, 320, 1280])
def test_kernels_on_the_gpu(width):
    from recatvton_core.speed.fused import FusedKernels

    check_kernels(CudaKernels(), CUDA, width)
    check_kernels(FusedKernels(), CUDA, width)


@pytest.mark.cuda
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 6e-3), (torch.bfloat16, 5e-2)])
def test_replayed_steps(compile, dtype, tolerance):
    exact, engine = open_checkpoint(SMALL).load(torch.float32), Engine(open_checkpoint(SMALL).load(dtype, CUDA))
    engine.prepare(Setup(CUDA, dtype, compile))
    for rows, height in [(2, 32)] * 3 + [(1, 32), (2, 32)] * 3 + [(2, 26)] * 3:
        canvas, timestep = torch.randn(rows, 9, height, 12), 999 * torch.rand(rows)
        assert error(engine(canvas.to(CUDA, dtype), timestep.to(CUDA)).cpu(), exact(canvas, timestep)) < tolerance
    for _ in range(3):
        canvas = torch.randn(2, 9, 32, 12)
        _, garment = engine.recording(canvas.to(CUDA), timestep.to(CUDA))
        alone = engine.recalling(canvas[:, :, :16].to(CUDA), timestep.to(CUDA), garment)
        assert error(alone.cpu(), exact(canvas, timestep)[:, :, :16]) < tolerance
    assert all(not step.failed and any(step.captured.values()) for step in engine.steps.values())
    assert type(engine.kernels).__name__ == ("FusedKernels" if compile else "CudaKernels")


@pytest.mark.cuda
def test_a_step_that_cannot_be_captured_runs_eagerly(caplog):
    replayer, canvas = Replayer(lambda x, t: (x * float(t.sum()),)), torch.ones(1, 9, 2, 2, device=CUDA)
    assert [float(replayer(canvas, torch.tensor([t], device=CUDA))[0].max()) for t in (1.0, 2.0, 3.0)] == [1, 2, 3]
    assert "CUDA graph" in caplog.text
    assert torch.randn(2, device=CUDA).isfinite().all()


@pytest.mark.cuda
@pytest.mark.parametrize("compile", [False, True])
def test_the_tuned_vae(compile):
    with CUDA:
        stock = random_vae()
    tuned, pixels = Vae(copy.deepcopy(stock).half(), compile), torch.rand(2, 72, 56, 3, device=CUDA)
    latents = stock.encode(2 * pixels.permute(0, 3, 1, 2) - 1).latent_dist.mean
    assert error(tuned.encode(pixels), latents) < 1e-2
    assert error(tuned.decode(latents * 0.18215), stock.decode(latents).sample.permute(0, 2, 3, 1) / 2 + 0.5) < 1e-2
