from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from recatvton_core import TryOn, TryOnError
from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.loading import CPU, open_checkpoint
from recatvton_core.demo.drawing import UNSEEN, draw
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.method.canvas import Condition
from recatvton_core.method.presets import Sampling
from recatvton_core.model.kernels import PLAIN, Kernels
from recatvton_core.speed import reuse_check
from recatvton_core.speed.cpu import CpuKernels
from recatvton_core.speed.cuda import CudaKernels
from recatvton_core.speed.denoising import sampled_in_batches
from recatvton_core.speed.halves import recalling_pass, recording_pass
from support.models import SMALL, error, traces

CONDITION = Condition(*(traces()[name] for name in ("masked_person", "mask", "garment")))


@pytest.fixture(scope="module")
def demo():
    return TryOn("demo", device="cpu", precision="fp32").generator


@pytest.mark.parametrize("kernels", [Kernels, CpuKernels, CudaKernels])
@pytest.mark.parametrize("width", [8, 11])
@torch.no_grad()
def test_beside_its_own_garment_the_person_half_is_exact(kernels, width, monkeypatch):
    monkeypatch.setattr(CudaKernels, "attention", PLAIN.attention)
    kernels = kernels()
    unet, generator = open_checkpoint(SMALL).load(torch.float32, CPU), torch.Generator().manual_seed(0)
    canvas, timestep = torch.randn(2, 9, 32, width, generator=generator), torch.tensor([5.0, 700.0])
    canvas[:, :, 16:] += 2
    getattr(kernels, "adopt", id)(unet)
    noise, *garment = recording_pass(unet, kernels, canvas, timestep)
    (alone,) = recalling_pass(unet, kernels, canvas[:, :, :16], timestep, *garment)
    assert error(noise, unet(canvas, timestep)) < 1e-4 > error(alone, noise[:, :, :16])


@given(st.integers(1, 500), st.integers(1, 8))
def test_the_first_two_steps_and_the_last_are_whole(steps, whole_every):
    whole = Sampling("ddim", steps, whole_every=whole_every).whole_steps
    assert whole[:2] == [0, 1][:steps] and whole[-1] == steps - 1
    assert all(0 < later - earlier <= whole_every for earlier, later in pairwise(whole))


def test_auto_reuses_trained_weights_within_the_error_of_bf16(demo, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RECATVTON_MODELS", str(tmp_path))
    caplog.set_level("INFO", "recatvton")
    figure = draw(UNSEEN + 5, UNSEEN + 9)
    condition = demo.encode(*(to_pixels([each]) for each in (figure.person, figure.mask, figure.garment)))
    auto, on, off = (demo.sample(condition, Card().sampling(reuse=each), [3]) for each in (None, "on", "off"))
    assert torch.equal(auto, on) and 0 < error(on * condition.mask, off * condition.mask) < 0.005
    assert torch.equal(demo.sample(condition, Card().sampling(), [3]), auto)
    assert caplog.text.count("This is done once") == 1


def test_auto_stays_exact_on_weights_that_fail_the_check(small):
    auto, off = (
        small.generator.sample(CONDITION, Card().sampling(steps=10, reuse=each), [7]) for each in (None, "off")
    )
    assert torch.equal(auto, off)


def test_reuse_goes_on_when_guidance_stops(demo):
    condition, sampling = Condition(**load_file(reuse_check.PROBE)).to(CPU), Card().sampling("fast", guided_share=0.5)
    exact, reused = (demo.sample(condition, replace(sampling, reuse=each), [0]) for each in ("off", "on"))
    assert 0 < error(reused, exact) < 0.02


def test_the_probe_is_the_drawing(demo):
    figure = draw(UNSEEN)
    condition = demo.encode(*(to_pixels([each]) for each in (figure.person, figure.mask, figure.garment)))
    assert all(error(stored, getattr(condition, name)) < 2e-3 for name, stored in load_file(reuse_check.PROBE).items())


@pytest.mark.parametrize(
    ("recipe", "rows", "cause"), [("catvton", 16, "injection"), ("recatvton", 12, "multiple of 64")]
)
def test_where_it_cannot_work_on_is_refused_and_auto_is_exact(small, recipe, rows, cause):
    def sample(reuse):
        condition = Condition(*(part[:, :, :rows] for part in CONDITION))
        return small.generator.sample(condition, Card(recipe).sampling(steps=5, reuse=reuse), [0])

    with pytest.raises(TryOnError, match=cause):
        sample("on")
    assert torch.equal(sample("auto"), sample("off"))


def test_auto_gives_way_when_memory_runs_out():
    def run(rows, sampling):
        if sampling.reuse != "off":
            raise torch.OutOfMemoryError
        return torch.arange(3)[rows]

    assert sampled_in_batches(3, Card().sampling(), run).tolist() == [0, 1, 2]
    with pytest.raises(TryOnError, match="Out of memory"):
        sampled_in_batches(3, Card().sampling(reuse="on"), run)
