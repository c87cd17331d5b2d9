import pytest
import torch
from diffusers import DDPMScheduler

from benchmarks.baseline import BETAS
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.method.canvas import Condition, split
from recatvton_core.method.denoiser import Denoiser
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import Sampling
from recatvton_core.method.schedule import alpha_bars
from recatvton_train.data.cache import Cache
from recatvton_train.fitting.batches import Batches, unpack
from recatvton_train.fitting.objective import Batch, Objective
from recatvton_train.fitting.settings import Settings
from support.datasets import random_cache
from support.models import SMALL, error, small_oracle

CPU = torch.device("cpu")


@pytest.fixture
def batch():
    torch.manual_seed(0)
    person, masked, garment = torch.randn(3, 4, 4, 8, 8)
    timestep = torch.tensor([999, 700, 300, 0])
    condition = Condition(masked, (torch.rand(4, 1, 8, 8) > 0.5).float(), garment)
    keep = torch.tensor([1.0, 0, 1, 1])
    return Batch(person, condition, torch.randn(4, 4, 16, 8), timestep, alpha_bars()[timestep].view(-1, 1, 1, 1), keep)


def paper_loss(unet, batch, whole_canvas):
    """Eq. 8-10, one sample at a time on diffusers. With `whole_canvas`, CatVTON's loss and Eq. 3."""
    losses = []
    for i, t in enumerate(batch.timestep):
        a = DDPMScheduler(**BETAS).alphas_cumprod[t]
        masked, m, z0_g = (part[i] for part in batch.condition)
        eps = batch.noise[i]
        z = a.sqrt() * torch.cat([batch.person[i], z0_g], 1) + (1 - a).sqrt() * eps
        if not batch.keep[i]:
            z0_g = 0 * z0_g
            z = z if whole_canvas else torch.cat([z[:, :8], 0 * z[:, 8:]], 1)
        known = torch.cat([torch.cat([m, 0 * m], 1), torch.cat([masked, z0_g], 1)])
        n, omega = 16 if whole_canvas else 8, (1 - a) ** (10 / 2)
        eps_sg = unet(torch.cat([z, known])[None], t, None).sample[0, :, :n].detach()
        eps_dream = eps[:, :n] + omega * (eps[:, :n] - eps_sg)
        z_tilde = torch.cat([z[:, :n] + (1 - a).sqrt() * omega * (eps[:, :n] - eps_sg), z[:, n:]], 1)
        losses.append(((eps_dream - unet(torch.cat([z_tilde, known])[None], t, None).sample[0, :, :n]) ** 2).mean())
    return torch.stack(losses).mean()


@pytest.mark.parametrize("catvton", [False, True])
def test_loss_and_gradient_match_the_equations(batch, catvton):
    ours, oracle = open_checkpoint(SMALL).load(torch.float32), small_oracle()
    found = Objective(outfit_only=not catvton, garment_free=not catvton)(ours, batch)
    expected = paper_loss(oracle, batch, catvton)
    (found + expected).backward()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    assert error(ours.conv_in.weight.grad, oracle.conv_in.weight.grad) < 1e-4


@pytest.mark.parametrize("outfit_only", [True, False])
def test_the_garment_half_gets_no_gradient(batch, outfit_only):
    output = torch.randn(4, 4, 16, 8, requires_grad=True)
    Objective(outfit_only=outfit_only)(lambda *_: output, batch).backward()
    person, garment = split(output.grad)
    assert person.all() and bool(garment.any()) != outfit_only


@pytest.mark.parametrize("garment_free", [True, False])
def test_a_dropped_sample_is_the_samplers_unconditional_input(batch, garment_free):
    seen = []

    def spy(canvas, timestep):
        seen.append(canvas)
        return torch.zeros_like(canvas[:, :4])

    start = Noise(range(4), batch.condition).start  # at alpha_bar 0 the noisy canvas is the noise itself
    sampling = Sampling("ddim", 1, inject=garment_free, garment_free=garment_free)
    Denoiser(spy, batch.condition, split(start)[1], sampling)(start)
    dropped = batch._replace(noise=start, alpha_bar=torch.zeros(4, 1, 1, 1), keep=torch.zeros(4))
    Objective(dream=0, garment_free=garment_free)(spy, dropped)
    assert torch.equal(seen[1], seen[0][4:])


def test_batches_have_the_papers_distributions(tmp_path):
    with Cache.open(random_cache(tmp_path)) as cache:
        (drawn,) = next(Batches(cache, cache.contents(), Settings(batch=4000, micro_batch=4000), CPU).starting_at(0))
        planes = cache.read(cache.contents().keys, Batches(cache, cache.contents(), Settings(), CPU).size)
    assert drawn.keep.mean() == pytest.approx(0.9, abs=0.02)
    assert drawn.timestep.float().mean() == pytest.approx(499.5, abs=15)
    assert drawn.noise.std() == pytest.approx(1, abs=0.01)
    rows = (drawn.condition.mask == planes[3, -1]).flatten(1).all(1)
    assert rows.sum() == 400  # every pair once per epoch
    spread = 0.18215 * (planes[3, 4:8].float() / 2).exp()
    assert ((drawn.person[rows] - unpack(planes)[0][3]) / spread).std() == pytest.approx(1, abs=0.03)
