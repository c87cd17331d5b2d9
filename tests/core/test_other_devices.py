"""Faults of cards that are not here, each played by a stand-in with the same fault."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend
from torch.overrides import TorchFunctionMode

from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.model import attention
from recatvton_core.model.config import Architecture
from recatvton_core.model.kernels import Kernels
from recatvton_core.model.unet import UNet
from recatvton_core.speed import choice, graphs
from recatvton_core.speed import vae as coders
from recatvton_core.speed.cuda import attention_order
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone import vae as vaes
from recatvton_core.standalone.devices import pick_dtype
from recatvton_core.tensor_batches import in_batches
from support.models import SMALL, error

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_grad():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def unet():
    return open_checkpoint(SMALL).load(torch.float32)


def steps_are_right(engine):
    inputs = [(torch.randn(2, 9, 16, 8), 999 * torch.rand(2)) for _ in range(4)]
    return all(error(engine(*each), engine.unet(*each)) < 1e-4 for each in inputs)


class Wrong(Kernels):
    def conv_add(self, conv, x, residual):
        return conv(x)


class Broken(Kernels):
    def conv_add(self, conv, x, residual):
        raise RuntimeError("no kernel image is available for execution on the device")


class Sound(Kernels):
    pass


@pytest.mark.parametrize(("kernels", "message"), [(Wrong, "wrong result"), (Broken, "no kernel image")])
def test_faulty_kernels_give_way_to_the_next_and_that_is_said_once(unet, small, monkeypatch, caplog, kernels, message):
    for module in (choice, coders):
        monkeypatch.setattr(module, "direct_kernels", lambda *_: [kernels, Sound])
    engine = Engine(unet)
    for _ in range(2):
        engine.prepare(choice.Setup(CPU, torch.float32))
        assert steps_are_right(engine) and isinstance(engine.kernels, Sound)
        engine.release()
    assert caplog.text.count(message) == 1

    model, pixels = small.generator.vae.model, torch.rand(1, 32, 32, 3)
    expected = model.encode(2 * pixels.permute(0, 3, 1, 2) - 1).latent_dist.mean
    assert error(vaes.Vae(model).encode(pixels), expected) < 1e-4 and "VAE's fast path" in caplog.text


@pytest.fixture
def card(monkeypatch):
    """The CPU as an NVIDIA card. With `misses_attention`, a graph replays attention's old output, as with Sage."""
    card = SimpleNamespace(captures=0, misses_attention=False)

    def capture(replayer, canvas, timestep):
        card.captures += 1
        with Recording() as recording:
            (noise,) = replayer.step(canvas, timestep)

        def replay():
            with Recording(recording.seen if card.misses_attention else []):
                noise.copy_(*replayer.step(canvas, timestep))

        return graphs._Captured(SimpleNamespace(replay=replay), (canvas, timestep), (noise,))

    monkeypatch.setattr(choice, "is_nvidia", lambda device: True)
    monkeypatch.setattr(choice, "direct_kernels", lambda *_: [])
    monkeypatch.setattr(graphs.Replayer, "_capture", capture)
    return card


class Recording(TorchFunctionMode):
    def __init__(self, stale=()):
        self.seen, self.stale = [], list(stale)

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if function is F.scaled_dot_product_attention:
            self.seen.append(result)
            return self.stale.pop(0) if self.stale else result
        return result


@pytest.mark.parametrize("faulty", [False, True])
def test_a_graph_is_used_only_if_it_replays_the_whole_step(unet, card, caplog, faulty):
    card.misses_attention, engine = faulty, Engine(unet)
    engine.prepare(choice.Setup(CPU, torch.float32))
    assert steps_are_right(engine) and card.captures == 1
    assert (
        ("A CUDA graph gave a wrong result" in caplog.text)
        == faulty
        == any(step.failed for step in engine.steps.values())
    )


@pytest.mark.parametrize("wish", [{"attention": F.scaled_dot_product_attention}, {"graphs": False}], ids=list)
def test_nothing_is_captured_with_anothers_attention_or_against_the_users_wish(unet, card, wish):
    engine = Engine(unet)
    engine.prepare(choice.Setup(CPU, torch.float32, **wish))
    assert steps_are_right(engine) and card.captures == 0


class MemoryCap(TorchFunctionMode):
    """As on a Mac: attention holds all its scores, and a buffer of over 1 GB is refused."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is F.scaled_dot_product_attention:
            query, key, _ = arguments
            if (size := 4 * query[..., 0].numel() * key.shape[2]) > 1e9:
                raise RuntimeError(f"Invalid buffer size: {size / 1e9:.2f} GB")
        return function(*arguments, **(options or {}))


def test_a_full_size_step_fits_a_device_with_no_fused_attention():
    with torch.device("meta"), MemoryCap():
        assert UNet(Architecture())(torch.zeros(2, 9, 256, 96), torch.zeros(2)).shape == (2, 4, 256, 96)


def test_attention_in_blocks_is_the_same(monkeypatch):
    monkeypatch.setattr(attention, "is_fused", lambda *_: False)
    monkeypatch.setattr(attention, "_MOST_SCORES", 5000)
    parts = torch.randn(3, 2, 3, 101, 8)
    assert error(attention.attention(*parts), F.scaled_dot_product_attention(*parts)) < 1e-6


def test_a_macs_refusal_halves_the_batch():
    def work(rows):
        with MemoryCap():
            return len(F.scaled_dot_product_attention(*torch.zeros(3, 4, 1, 10_000, 8, device="meta")[:, rows]))

    assert in_batches(4, 4, work) == [2, 2]


@pytest.mark.parametrize("capability", [7, 8, 9, 12])
def test_cudnn_comes_before_the_efficient_kernel(capability):
    order = attention_order(capability)
    assert order.index(SDPBackend.CUDNN_ATTENTION) < order.index(SDPBackend.EFFICIENT_ATTENTION)


@pytest.mark.parametrize(
    ("name", "capability", "half"),
    [
        ("NVIDIA GeForce GTX 1080", 6, False),
        ("NVIDIA GeForce GTX 1660 SUPER", 7, False),
        ("Quadro T2000 with Max-Q Design", 7, False),
        ("NVIDIA GeForce MX450", 7, False),
        ("Tesla T4", 7, True),
        ("NVIDIA RTX A2000", 8, True),
    ],
)
def test_fp16_only_where_it_is_sound(monkeypatch, name, capability, half):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: name)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 5))
    assert pick_dtype("auto", torch.device("cuda", 0)) == (torch.float16 if half else torch.float32)
