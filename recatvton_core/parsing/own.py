"""Our own parser. It finds people's parts and garments by themselves, and says which of the two a photo shows."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from scipy import ndimage
from torch import nn

from ..checkpoints.tensorfile import TensorFile
from ..errors import TryOnError
from ..imaging.geometry import Box, extent_on
from ..imaging.regions import without_islands_under
from ..imaging.resizing import resize
from ..recent import Recent
from ..speed.cpu import has_fast_bf16
from .network import PATCH, Backbone, Head, normalised
from .overview import overview_of
from .parts import CLOTHES, SCENES, Part

_TOKENS = 768  # in each look at a photo, whatever its aspect: as many as the head was trained on
_GLANCE_TOKENS = 192
_SMALL = 0.5  # a subject that needs less than this share of the photo gets a second, closer look
_CONTEXT = 0.1  # around the subject in that look, as a share of its longer side
_NEARBY = 3  # pixels of the head's answer
_REMEMBERED = 8  # surveys, of 0.6 MB each
_REMEMBERED_GLANCES = 64  # of about 1 MB: enough for the garments and results of several jobs


@dataclass(frozen=True)
class Survey:
    """What the parser saw in one photo."""

    size: tuple[int, int]  # of the photo's overview
    box: Box  # the part of the overview that holds the subject. The rest is background
    chances: NDArray[np.float32]  # [parts, rows, columns] over the box, at a lower resolution
    scenes: dict[str, float]  # the chance of each of `SCENES`

    @property
    def scene(self) -> str:
        """What the photo most likely shows, of `SCENES`."""
        return max(self.scenes, key=self.scenes.__getitem__)

    def chance_of(self, *parts: Part) -> NDArray[np.float32]:
        """Each pixel's chance of being any of these parts."""
        return self.chances[list(parts)].sum(axis=0)

    def placed(self, levels: NDArray[np.uint8], resample: Image.Resampling) -> Image.Image:
        """A map of the box, as a map of the whole overview."""
        whole = Image.new("L", self.size)
        whole.paste(Image.fromarray(levels).resize(self.box.size, resample), self.box)
        return whole

    def parts(self) -> Image.Image:
        """Each pixel's likeliest `Part`."""
        chances = torch.from_numpy(self._with_coherent_clothes())[None].contiguous(memory_format=torch.channels_last)
        scale = min(6, max(self.box.size) / max(chances.shape[2:]))  # any finer, and the edges are no smoother
        fine = F.interpolate(chances, scale_factor=max(scale, 1), mode="bilinear")[0].permute(1, 2, 0)
        return self.placed(fine.numpy().argmax(axis=2).astype(np.uint8), Image.Resampling.NEAREST)

    def _with_coherent_clothes(self) -> NDArray[np.float32]:
        """The chances, with each garment chosen by the cloth around it too.

        No sliver of top then lines the trousers.
        """
        chances, clothes = self.chances.copy(), list(CLOTHES.values())
        around = ndimage.gaussian_filter(chances[clothes], (0, _NEARBY, _NEARBY))
        any_garment, likeliest = self.chance_of(*CLOTHES.values()), around.argmax(axis=0)
        for index, part in enumerate(clothes):
            chances[part] = np.where(likeliest == index, any_garment, 0)
        return chances


class Glance(NamedTuple):
    """A quick, coarse look, with what it saw."""

    survey: Survey
    seen: Image.Image  # the survey's box, at `PATCH` pixels for each token
    tokens: torch.Tensor  # the backbone's, [channels, rows, columns]


class OwnParser(nn.Module):
    """The backbone and our head, with a memory of the photos that it has seen lately."""

    def __init__(self, backbone: Path, head: Path, device: torch.device) -> None:
        """`device` is where it will run, which decides its precision. The caller moves it there."""
        super().__init__()
        self.surveys = Recent[Survey](_REMEMBERED)
        self._glances = Recent[Glance](_REMEMBERED_GLANCES)
        self.head = Head().eval().requires_grad_(False)
        if TensorFile.open(head).shapes != {name: value.shape for name, value in self.head.state_dict().items()}:
            raise TryOnError(f"{head} is neither a head from `recatvton-train parser` nor a SegFormer with its config.")
        self.head.load_state_dict(load_file(head))
        self.backbone = Backbone(backbone)
        self.to(torch.bfloat16 if device.type == "cpu" and has_fast_bf16() else torch.float32)

    def parts(self, photo: Image.Image, name: str = "The photo") -> Image.Image:
        """A picture of `Part`s, which is all background if the photo shows no one."""
        self.require_no_lone_garment(photo, name)
        survey = self.survey(photo)
        return survey.parts() if survey.scene == "person" else Image.new("L", survey.size)

    def require_no_lone_garment(self, photo: Image.Image, name: str) -> None:
        """Refuse a photo that should show a person, and shows a garment."""
        if self.survey(photo).scene in CLOTHES:
            raise TryOnError(f"{name} shows a garment by itself, and no person. Are the person and garment swapped?")

    def survey(self, photo: Image.Image) -> Survey:
        """A full look at a photo.

        The last few are remembered, since one person is often masked for several garments.
        """
        overview = overview_of(photo)
        return self.surveys.get_or_make(_identity(overview), partial(self._survey, overview))

    def glance(self, photo: Image.Image, around: Box | None = None) -> Glance:
        """A coarse look, at a quarter of a survey's cost. `around` is a box of the photo's overview to look at."""
        overview = overview_of(photo)
        box = _with_context(around).within(overview.size) if around else None
        look = partial(self._look, overview, box, _GLANCE_TOKENS)
        return self._glances.get_or_make((_identity(overview), box), look)

    def _survey(self, overview: Image.Image) -> Survey:
        """Look at the whole overview, and again more closely if the subject is small."""
        whole = self._look(overview, None, _TOKENS).survey
        subject = without_islands_under(whole.chances[Part.BACKGROUND] < 0.7, 0.02)
        if not subject.any():
            return whole
        found = extent_on(subject, overview.size)
        box = _with_context(found).within(overview.size)
        is_small = math.prod(box.size) < _SMALL * math.prod(overview.size)
        return self._look(overview, box, _TOKENS).survey if is_small else whole

    @torch.no_grad()
    def _look(self, overview: Image.Image, box: Box | None, tokens: int) -> Glance:
        """Run the network on a box of the overview, scaled to about so many tokens."""
        box = box or Box(0, 0, *overview.size)
        scale = math.sqrt(tokens / math.prod(box.size))
        columns, rows = (min(max(round(side * scale), 4), tokens // 4) for side in box.size)
        seen = resize(overview, (PATCH * columns, PATCH * rows), box)
        features = self.backbone(normalised([seen]).to(self.backbone.model.device))
        parts, scenes = (logits[0].float().softmax(dim=0).cpu() for logits in self.head(features))
        survey = Survey(overview.size, box, parts.numpy(), dict(zip(SCENES, scenes.tolist(), strict=True)))
        return Glance(survey, seen, features.tokens[0].cpu())


def _identity(overview: Image.Image) -> object:
    return overview.size, hashlib.sha256(overview.tobytes()).digest()


def _with_context(box: Box) -> Box:
    """The box with a margin, and no narrower than half its height."""
    margin = round(_CONTEXT * max(box.size))
    sides = max(margin, (box.size[1] // 2 + margin - box.size[0]) // 2)
    return Box(box.left - sides, box.top - margin, box.right + sides, box.bottom + margin)
