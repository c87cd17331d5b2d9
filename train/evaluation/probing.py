"""Section 3's analysis, for our UNet: what the garment half predicts, and where the person looks."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import Tensor

from recatvton_core import TryOn
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.imaging.pairs import FramedPair
from recatvton_core.imaging.pixels import to_image, to_pixels
from recatvton_core.method.canvas import LATENT_SCALE, add_noise, assemble, split, stack
from recatvton_core.method.noise import Noise
from recatvton_core.method.schedule import alpha_bars
from recatvton_core.model.kernels import Kernels

TIMESTEPS = (1000, 500, 1)  # the paper counts from 1
Spot = tuple[float, float]  # across and down the framed person, each from 0 to 1


class Probe(NamedTuple):
    """The two pictures of one probe."""

    noise: Image.Image
    attention: Image.Image


class Recorder(Kernels):
    """Kernels that keep each layer's attention from some points on the person, averaged over its heads."""

    def __init__(self, canvas_size: Sequence[int], points: Sequence[Spot]) -> None:
        self.size, self.points = tuple(canvas_size), points
        self.maps: list[Tensor] = []

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        height, width = self.size
        while height * width > query.shape[2]:
            height, width = (height + 1) // 2, (width + 1) // 2
        tokens = [min(int(y * height / 2), height - 1) * width + min(int(x * width), width - 1) for x, y in self.points]
        weights = (query[0, :, tokens].float() @ key[0].float().mT * query.shape[3] ** -0.5).softmax(dim=2).mean(dim=0)
        spread = F.interpolate(weights.view(1, -1, height, width), self.size, mode="bilinear")[0]
        self.maps.append(spread / spread.sum(dim=(1, 2), keepdim=True))
        return super().attention(query, key, value)


@torch.no_grad()
def attend(
    tryon: TryOn, example: FramedPair, points: Sequence[Spot], timestep: int, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """At one noise level: the garment half's predicted noise, and each point's attention over the canvas."""
    generator, unet = tryon.generator, tryon.generator.engine.unet
    person, condition = to_pixels([example.person]), generator.encode_pairs([example])
    clean = stack(generator.vae.encode(person) * LATENT_SCALE, condition.garment)
    noisy = add_noise(clean, Noise([seed], condition).start, float(alpha_bars()[timestep - 1]))
    one, recorder = torch.ones(1, device=tryon.device), Recorder(clean.shape[2:], points)
    predicted = unet(assemble(noisy, condition, one, garment_free=True).to(unet.dtype), one * (timestep - 1), recorder)
    return split(predicted.float())[1], torch.stack(recorder.maps).mean(dim=0).cpu()


def probe(tryon: TryOn, example: FramedPair, points: Sequence[Spot], seed: int = 0) -> Probe:
    noises, maps = zip(*(attend(tryon, example, points, timestep, seed) for timestep in TIMESTEPS), strict=True)
    captions = [f"t = {timestep}" for timestep in TIMESTEPS]
    decoded = [to_image(pixels) for pixels in tryon.generator.decode(torch.cat(noises))]
    rows = [
        [_marked(example.person, point), *(_lit(example.garment, split(each[index])[1]) for each in maps)]
        for index, point in enumerate(points)
    ]
    return Probe(
        contact_sheet([[example.garment, *decoded]], ["garment", *captions]),
        contact_sheet(rows, ["from this point", *captions]),
    )


def _marked(person: Image.Image, point: Spot) -> Image.Image:
    marked, x, y, radius = person.copy(), point[0] * person.width, point[1] * person.height, person.height / 40
    ImageDraw.Draw(marked).ellipse((x - radius, y - radius, x + radius, y + radius), "red", "white")
    return marked


def _lit(garment: Image.Image, weights: Tensor) -> Image.Image:
    """The garment in grey, and red where the point attends. Each picture is scaled to its own peak."""
    heat = to_image(weights / weights.max()).resize(garment.size, Image.Resampling.BILINEAR)
    return Image.composite(Image.new("RGB", garment.size, "red"), garment.convert("L").convert("RGB"), heat)
