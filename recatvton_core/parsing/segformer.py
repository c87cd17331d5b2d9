"""A stock SegFormer as a human parser, through `transformers`."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ..checkpoints.tensorfile import TensorFile
from ..errors import TryOnError
from ..imaging.colour import flatten, profile_of, to_srgb
from .network import normalised
from .schemes import as_parts, scheme_of

_LABEL_SIDE = 768  # the network's output is far coarser, so a photo's full size would add only memory


class Segformer(nn.Module):
    """A SegFormer parser. It is a module of its own, so that a host may move and tag it like any model."""

    def __init__(self, path: Path) -> None:
        from transformers import SegformerForSemanticSegmentation

        super().__init__()
        folder = TensorFile.open(path).path.parent
        try:
            config = json.loads((folder / "config.json").read_bytes())
            if config["model_type"] != "segformer":
                raise TryOnError(f"It is a {config['model_type']}, not a SegFormer.")
            self.scheme = scheme_of([config["id2label"][str(number)] for number in range(len(config["id2label"]))])
            self.size = _input_size(folder, self.scheme)
            network, report = SegformerForSemanticSegmentation.from_pretrained(
                folder, use_safetensors=True, output_loading_info=True
            )
            if report["missing_keys"]:
                raise TryOnError(f"{len(report['missing_keys'])} of its tensors are missing.")
        except (ValueError, OSError, KeyError, TypeError, RuntimeError) as error:
            raise TryOnError(f"Cannot use {folder} as a human parser. {error}") from error
        self.network = network.float().eval().requires_grad_(False)

    def inputs(self, photo: Image.Image) -> Tensor:
        """The network's input, resized as each publisher documents: by areas for FASHN, else bilinearly."""
        photo, profile = flatten(photo), profile_of(photo)
        small = (
            _area_resize(photo, self.size)
            if self.scheme == "fashn"
            else photo.resize(self.size, Image.Resampling.BILINEAR)
        )
        return normalised([to_srgb(small, profile)])

    @torch.no_grad()
    def parts(self, photo: Image.Image, name: str = "The photo") -> Image.Image:
        logits = self.network(self.inputs(photo).to(self.network.device)).logits
        scale = min(1, _LABEL_SIDE / max(photo.size))
        size = [max(1, round(side * scale)) for side in (photo.height, photo.width)]
        labels = F.interpolate(logits, size, mode="bilinear")[0].max(dim=0).indices
        return as_parts(Image.fromarray(labels.byte().cpu().numpy()), self.scheme)


def _input_size(folder: Path, scheme: str) -> tuple[int, int]:
    if scheme == "fashn":
        return 384, 576
    settings = folder / "preprocessor_config.json"
    size = json.loads(settings.read_bytes()).get("size", 512) if settings.is_file() else 512
    return (size, size) if isinstance(size, int) else (size["width"], size["height"])


def _area_resize(photo: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize by exact areas. Pillow's BOX counts a pixel as wholly in or out of one, so the pixels are split first."""
    split = [side * max(1, 8 * target // side) for side, target in zip(photo.size, size, strict=True)]
    wide = photo.resize((split[0], photo.height), Image.Resampling.NEAREST).resize(
        (size[0], photo.height), Image.Resampling.BOX
    )
    return wide.resize((size[0], split[1]), Image.Resampling.NEAREST).resize(size, Image.Resampling.BOX)
