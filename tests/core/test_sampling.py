import sys

import pytest
import torch

from benchmarks import baseline
from recatvton_core import TryOnError
from recatvton_core.method.canvas import Condition, assemble, split
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import resolve_sampling
from recatvton_core.method.schedule import timesteps
from recatvton_core.method.switches import RECIPES
from recatvton_core.standalone.sampling import denoise
from recatvton_core.tensor_batches import in_batches
from support.models import RUNS, error, small_oracle, traces

TRACES = traces()
CONDITION = Condition(TRACES["masked_person"], TRACES["mask"], TRACES["garment"])
RECAT = RECIPES["recatvton"]


@pytest.mark.parametrize("run", RUNS)
def test_matches_the_authors_pipeline(small, run):
    sampling = resolve_sampling(**RUNS[run])
    assert timesteps(sampling) == TRACES[f"{run}.timesteps"].tolist()
    assert error(small.generator.sample(CONDITION, RECAT, sampling, [7]), TRACES[f"{run}.result"]) < 1e-4


def test_the_benchmarks_baseline_is_the_authors_pipeline():
    assert error(baseline.denoise(small_oracle(), *CONDITION, steps=50, seed=7), TRACES["ddim_50_eta1.result"]) < 1e-4


def test_catvton_recipe(small):
    expected = baseline.denoise(small_oracle(), *CONDITION, steps=8, seed=3, catvton=True)
    sampling = resolve_sampling(steps=8)
    assert error(small.generator.sample(CONDITION, RECIPES["catvton"], sampling, [3]), expected) < 1e-4
    assert error(small.generator.sample(CONDITION, RECAT, sampling, [3]), expected) > 1e-2


def test_noise_rule():
    slack = 0 if sys.platform == "linux" else 1e-5  # torch's Windows build rounds its last bits differently
    noise = Noise([1, 7], (4, 32, 12), torch.device("cpu"))
    assert torch.allclose(noise.draw()[1:], TRACES["start_noise"], rtol=0, atol=slack)
    assert torch.allclose(noise.draw()[1:], TRACES["step_noise"][0], rtol=0, atol=slack)


@pytest.mark.parametrize("sampler", ["ddim", "ddpm", "dpmpp", "unipc"])
def test_a_picture_does_not_depend_on_its_batch(small, sampler):
    sampling = resolve_sampling(sampler=sampler, steps=4)
    batch = Condition(*(torch.cat([part.flip(3), part]) for part in CONDITION))
    alone = small.generator.sample(CONDITION, RECAT, sampling, [7])
    assert error(small.generator.sample(batch, RECAT, sampling, [1, 7])[1:], alone) < 1e-5


@pytest.mark.parametrize("garment_free", [False, True])
def test_unconditional_input(garment_free):
    noisy = TRACES["start_noise"]
    person, garment = split(assemble(noisy, CONDITION, torch.zeros(1), garment_free))
    assert torch.equal(person, torch.cat([split(noisy)[0], CONDITION.mask, CONDITION.masked_person], dim=1))
    assert not garment[:, 4:].any()
    assert torch.equal(garment[:, :4], split(noisy)[1] * (not garment_free))


def test_non_finite_latents_are_an_error():
    with pytest.raises(TryOnError, match="NaN or infinite"):
        denoise(lambda canvas, _: canvas[:, :4] * torch.inf, CONDITION, RECAT, resolve_sampling(steps=2), [0])


def test_running_out_of_memory_halves_the_batch():
    def work(rows, most):
        if rows.stop - rows.start > most:
            raise torch.OutOfMemoryError
        return list(range(7))[rows]

    assert in_batches(7, 7, lambda rows: work(rows, 3)) == [[0, 1, 2], [3, 4, 5], [6]]
    with pytest.raises(TryOnError, match="single image"):
        in_batches(7, 7, lambda rows: work(rows, 0))


def test_cancel_leaves_the_model_unharmed(small):
    def cancel(images):
        raise KeyboardInterrupt

    sampling = resolve_sampling(steps=3)
    before = small.generator.sample(CONDITION, RECAT, sampling, [0])
    with pytest.raises(KeyboardInterrupt):
        small.generator.sample(CONDITION, RECAT, sampling, [0], cancel)
    assert torch.equal(small.generator.sample(CONDITION, RECAT, sampling, [0]), before)


@pytest.mark.parametrize("bad", [{"steps": 0}, {"guidance": float("nan")}, {"eta": 2}, {"sampler": "euler"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(TryOnError, match=next(iter(bad))):
        resolve_sampling(**bad)
