"""The pretrained networks behind the metrics. One that cannot be had is an error, never replaced by another."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from recatvton_core.checkpoints.catalogue import BACKBONE
from recatvton_core.checkpoints.store import Store
from recatvton_core.errors import TryOnError
from recatvton_core.parsing.network import PATCH, Backbone, normalised

Extractor = Callable[[Sequence[Image.Image]], Tensor]

_SQUEEZENET = "https://download.pytorch.org/models/squeezenet1_1-b8a52dc0.pth"


def weights_folder() -> Path:
    return Path(torch.hub.get_dir()) / "checkpoints"


def inception(device: torch.device) -> Extractor:
    """clean-fid's network and resizing."""
    from cleanfid.downloads_helper import inception_url
    from cleanfid.inception_torchscript import InceptionV3W
    from cleanfid.resize import build_resizer

    path = weights_folder() / inception_url.rpartition("/")[2]
    with _needing("fid and kid", inception_url, path.parent):
        if not path.exists():  # clean-fid's own download would leave a partial file in a shared folder
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(inception_url, str(path))
        network = InceptionV3W(str(path.parent), download=False, resize_inside=False).to(device).eval()
    resize = build_resizer("clean")
    return lambda images: network(
        torch.from_numpy(np.stack([resize(np.asarray(image)) for image in images]))
        .permute(0, 3, 1, 2)
        .contiguous()
        .to(device)
    )


def dino(device: torch.device) -> Extractor:
    """DINOv2's class token, of the whole picture: its usual centre crop would cut off heads and hems."""
    network = Backbone(Store().locate(BACKBONE)).to(device).model

    def class_tokens(images: Sequence[Image.Image]) -> Tensor:
        squares = [image.resize((224, 224), Image.Resampling.BICUBIC) for image in images]
        return network(normalised(squares).to(device)).pooler_output

    return class_tokens


def dino_patches(device: torch.device) -> Callable[[Image.Image, Image.Image, Image.Image], float]:
    """The mean cosine distance between two pictures' DINOv2 patches, inside a mask."""
    backbone = Backbone(Store().locate(BACKBONE)).to(device)

    def distance(first: Image.Image, second: Image.Image, mask: Image.Image) -> float:
        rows = min(max(16, first.height // PATCH), 32)
        grid = (max(1, round(rows * first.width / first.height)), rows)
        pictures = [
            each.resize((PATCH * grid[0], PATCH * grid[1]), Image.Resampling.BICUBIC) for each in (first, second)
        ]
        tokens = backbone(normalised(pictures).to(device)).tokens
        apart = 1 - torch.cosine_similarity(tokens[0], tokens[1], dim=0)
        return float(np.average(apart.cpu().numpy(), weights=np.asarray(mask.resize(grid, Image.Resampling.BOX))))

    return distance


def lpips(device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    """LPIPS with SqueezeNet, as the paper's protocol has it.

    It takes two batches in 0..1, and gives a value per pair.
    """
    from torchmetrics.image import LearnedPerceptualImagePatchSimilarity

    with _needing("lpips", _SQUEEZENET, weights_folder()):
        network = LearnedPerceptualImagePatchSimilarity("squeeze").net.to(device).eval()
    return lambda first, second: network(first, second, normalize=True).flatten()


@contextmanager
def _needing(metric: str, url: str, folder: object) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # torch announces downloads there, which would spoil --json
            yield
    except (OSError, RuntimeError, ValueError) as error:
        raise TryOnError(
            f"The weights for {metric} could not be had ({str(error)[:200]}). "
            f"Save {url} in {folder}, or leave it out with --metrics."
        ) from error
