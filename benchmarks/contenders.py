"""Each way of making one picture from framed pixels: the authors' pipeline, our Python API, and our nodes."""

import io
import json
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import websocket
from diffusers import AutoencoderKL, UNet2DConditionModel
from numpy.typing import NDArray
from PIL import Image

from recatvton_core import TryOn
from recatvton_core.checkpoints.card import Card
from recatvton_core.demo.drawing import draw
from recatvton_core.graph import node
from recatvton_core.imaging.pixels import to_image, to_pixels
from recatvton_core.method.presets import Sampling
from recatvton_core.standalone.devices import pick_dtype
from recatvton_core.terms import Size

from . import baseline
from .comfyui import HOW_TO_SUPPLY, ComfyUI, HostError, find_comfyui, link
from .harness import GIB, peak_gib, reset_peak

BASELINE, COMPILED, PYTHON, NODES, FP32 = "baseline", "compiled baseline", "Python", "ComfyUI", "fp32"


@dataclass(frozen=True)
class Case:
    size: Size
    preset: str = "paper"
    steps: int | None = None
    reuse: str | None = None
    sampler: str | None = None
    guidance: float | None = None

    @property
    def overrides(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("steps", "reuse", "sampler", "guidance")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def sampling(self) -> Sampling:
        return Card().sampling(self.preset, **self.overrides)

    def pictures(self, take: int) -> list[Image.Image]:
        """The person, mask and garment. Each take has others, so that nothing comes from a cache."""
        drawing = draw(take)
        return [
            each.resize(self.size, Image.Resampling.NEAREST) for each in (drawing.person, drawing.mask, drawing.garment)
        ]


class Timing(NamedTuple):
    seconds: float
    step_ends: list[float]
    picture: NDArray[np.uint8]
    peak_gib: float | None


class Models(NamedTuple):
    unet: Path  # a diffusers folder
    vae: Path
    device: torch.device


Contender = Callable[[Case, int], Timing]


@contextmanager
def contender(name: str, models: Models) -> Iterator[Contender]:
    if name != NODES:
        run = _authors(models, name == COMPILED) if name in (BASELINE, COMPILED) else _python(models, name == FP32)
        yield lambda case, take: _timed(run, case, take, models.device)
        return
    if (installation := find_comfyui()) is None:
        raise HostError(f"No ComfyUI found: {HOW_TO_SUPPLY}.")
    folder, flags = models.unet.with_name("host"), ["--cpu"] if models.device.type == "cpu" else []
    weights = "diffusion_pytorch_model.safetensors"
    link(folder / "models/recatvton/DressCode-1024" / weights, models.unet / weights)
    link(folder / "custom_nodes/peak_memory.py", Path(__file__).with_name("peak_memory_node.py"))
    with ComfyUI(installation, folder, models.vae, *flags) as host:
        yield lambda case, take: _through_nodes(host, case, take)


def _timed(run: Callable[..., torch.Tensor], case: Case, take: int, device: torch.device) -> Timing:
    pixels, ends = [to_pixels([each]) for each in case.pictures(take)], []
    reset_peak(device)
    start = time.perf_counter()
    picture = to_image(run(case, pixels, lambda *_: ends.append(time.perf_counter()))[0])
    return Timing(time.perf_counter() - start, ends, np.asarray(picture), peak_gib(device))


def _authors(models: Models, compiled: bool) -> Callable[..., torch.Tensor]:
    dtype = pick_dtype("auto", models.device)
    unet = baseline.skip_cross_attention(UNet2DConditionModel.from_pretrained(models.unet, torch_dtype=dtype))
    unet, vae = unet.to(models.device), AutoencoderKL.from_pretrained(models.vae.parent, torch_dtype=dtype)
    vae = vae.to(models.device)
    if compiled:
        unet = torch.compile(unet.to(memory_format=torch.channels_last), mode="reduce-overhead", dynamic=False)
    return lambda case, pixels, on_step: baseline.try_on(unet, vae, *pixels, case.sampling.steps, on_step)  # type: ignore[call-arg]


def _python(models: Models, exact: bool) -> Callable[..., torch.Tensor]:
    if exact:
        torch.backends.cudnn.allow_tf32 = False
    settings: dict[str, Any] = {"precision": "fp32", "compile": False} if exact else {}
    generator = TryOn(models.unet, vae=models.vae, device=models.device, **settings).generator
    return lambda case, pixels, on_step: generator.decode(
        generator.sample(generator.encode(*pixels), case.sampling, [0], on_step)
    )


def _through_nodes(host: ComfyUI, case: Case, take: int) -> Timing:
    """From the job's start to its decoded picture, by when the server's messages arrive."""
    roles, client = ("person", "mask", "garment"), uuid.uuid4().hex
    graph = {role: node("ReCatLoadPhoto", image=f"{role}-{client}.png") for role in roles}
    for role, picture in zip(roles, case.pictures(take), strict=True):
        picture.save(host.folder / "input" / graph[role]["inputs"]["image"])
    model, vae = ["load", 0], ["load", 1]
    graph |= {
        "load": node("ReCatLoader", checkpoint="DressCode-1024"),
        "region": node("ImageToMask", image=["mask", 0], channel="red"),
        "encode": node(
            "GarmentConcatEncode",
            model=model,
            vae=vae,
            person=["person", 0],
            mask=["region", 0],
            garment=["garment", 0],
            width=case.size.width,
            height=case.size.height,
            framing="whole",
        ),
        "sample": node(
            "ReCatSampler",
            model=model,
            positive=["encode", 0],
            negative=["encode", 1],
            latent=["encode", 2],
            seed=0,
            preset=case.preset,
            **case.overrides,
        ),
        "split": node("LatentSplit", latent=["sample", 0]),
        "decode": node("VAEDecode", samples=["split", 0], vae=vae),
        "peak": node("PeakMemory", images=["decode", 0]),
        "show": node("PreviewImage", images=["peak", 0]),
    }
    started, ends = {}, []
    with closing(websocket.create_connection(f"ws://127.0.0.1:{host.port}/ws?clientId={client}")) as messages:
        job = host.submit(graph, client)
        while "peak" not in started:
            kind, facts = (message := json.loads(messages.recv()))["type"], message["data"]
            if kind == "execution_error":
                raise HostError(facts["exception_message"])
            if kind in ("execution_start", "executing"):
                started[facts.get("node", "job")] = time.perf_counter()
            if kind == "progress" and facts["node"] == "sample":
                ends.append(time.perf_counter())
    outputs = host.wait(job)["outputs"]
    png = host.fetch("/view?" + urllib.parse.urlencode(outputs["show"]["images"][0]))
    (peak,) = outputs["peak"]["bytes"]
    return Timing(started["peak"] - started["job"], ends, np.asarray(Image.open(io.BytesIO(png))), peak and peak / GIB)
