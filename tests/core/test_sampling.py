import sys
from functools import partial

import pytest
import torch

from benchmarks import baseline
from recatvton_core import TryOnError
from recatvton_core.checkpoints.card import Card, Distilled
from recatvton_core.method.canvas import Condition, assemble, split
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import SAMPLERS
from recatvton_core.method.schedule import timesteps
from recatvton_core.tensor_batches import in_batches
from support.models import RUNS, error, small_oracle, traces

TRACES = traces()
CONDITION = Condition(TRACES["masked_person"], TRACES["mask"], TRACES["garment"])
exact = partial(Card().sampling, reuse="off")


@pytest.mark.parametrize("run", RUNS)
def test_matches_the_authors_pipeline(small, run):
    sampling = exact(**RUNS[run])
    assert timesteps(sampling) == TRACES[f"{run}.timesteps"].tolist()
    assert error(small.generator.sample(CONDITION, sampling, [7]), TRACES[f"{run}.result"]) < 1e-4


def test_the_benchmarks_baseline_is_the_authors_pipeline():
    assert error(baseline.denoise(small_oracle(), *CONDITION, steps=50, seed=7), TRACES["ddim_50_eta1.result"]) < 1e-4


def test_catvton_recipe(small):
    expected = baseline.denoise(small_oracle(), *CONDITION, steps=8, seed=3, catvton=True)
    assert error(small.generator.sample(CONDITION, Card("catvton").sampling(steps=8), [3]), expected) < 1e-4
    assert error(small.generator.sample(CONDITION, exact(steps=8), [3]), expected) > 1e-2


def test_noise_rule():
    slack = 0 if sys.platform == "linux" else 1e-5  # torch's Windows build rounds its last bits differently
    noise = Noise([1, 7], CONDITION)
    assert torch.allclose(noise.start[1:], TRACES["start_noise"], rtol=0, atol=slack)
    assert torch.allclose(noise.draw()[1:], TRACES["step_noise"][0], rtol=0, atol=slack)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_picture_does_not_depend_on_its_batch(small, sampler):
    sampling = exact(sampler=sampler, steps=4)
    batch = Condition(*(torch.cat([part.flip(3), part]) for part in CONDITION))
    alone = small.generator.sample(CONDITION, sampling, [7])
    assert error(small.generator.sample(batch, sampling, [1, 7])[1:], alone) < 1e-5


@pytest.mark.parametrize("garment_free", [False, True])
def test_unconditional_input(garment_free):
    noisy = TRACES["start_noise"]
    person, garment = split(assemble(noisy, CONDITION, torch.zeros(1), garment_free))
    assert torch.equal(person, torch.cat([split(noisy)[0], CONDITION.mask, CONDITION.masked_person], dim=1))
    assert not garment[:, 4:].any()
    assert torch.equal(garment[:, :4], split(noisy)[1] * (not garment_free))


def test_non_finite_latents_are_an_error(small):
    with pytest.raises(TryOnError, match="NaN or infinite"):
        small.generator.sample(CONDITION._replace(garment=CONDITION.garment * torch.inf), exact(steps=2), [0])


def test_the_checkpoint_lies_under_the_preset_and_that_under_the_overrides(caplog):
    student = Card("catvton", inject=True, distilled=Distilled("euler", 4))
    own = student.sampling()
    assert (own.sampler, own.steps, own.guidance, own.inject, own.garment_free) == ("euler", 4, 1, True, False)
    assert Card().sampling() == Card().sampling("paper") and not caplog.text
    changed = student.sampling("fast", steps=9, guidance=None, inject=False)
    assert (changed.sampler, changed.steps, changed.guidance, changed.inject) == ("dpmpp", 9, 2.5, False)
    assert "distilled for 4 steps" in caplog.text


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

    sampling = exact(steps=3)
    before = small.generator.sample(CONDITION, sampling, [0])
    with pytest.raises(KeyboardInterrupt):
        small.generator.sample(CONDITION, sampling, [0], cancel)
    assert torch.equal(small.generator.sample(CONDITION, sampling, [0]), before)


@pytest.mark.parametrize(
    "bad", [{"steps": 0}, {"guidance": float("nan")}, {"eta": 2}, {"sampler": "heun"}, {"reuse": "yes"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(TryOnError, match=next(iter(bad))):
        Card().sampling(**bad)
