"""Model-labelled outlines for photos of single garments.

A linear probe on DINOv2 finds the garment roughly, and SAM 2.1 draws its edge. The probe starts from "the middle is
cloth and the border is not", and then learns from SAM's answers. An outline is kept only if the two agree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from recatvton_core.imaging.geometry import extent
from recatvton_core.imaging.regions import Region, despeckle, islands
from recatvton_core.parsing.network import PATCH, Backbone, normalised

_SAM, _SAM_SIDE = "facebook/sam2.1-hiera-tiny", 512  # half its usual side: these photos are no larger
_SIDE = _SAM_SIDE // 4  # of SAM's answers, and of every region here
_GRID = 20  # the probe's tokens on each side
_ROUNDS, _POINTS = 3, 3
_AGREEMENT = 0.85  # IoU of the probe and SAM


class _Encoded(NamedTuple):
    """One photo, as both networks see it."""

    tokens: Tensor  # DINOv2's [rows, columns, channels], with a last channel of ones for the probe's bias
    embeddings: list[Tensor]  # SAM's


class Outliner:
    """Outlines garments. Its probe is fitted on `examples`."""

    def __init__(self, backbone: Backbone, examples: Sequence[Image.Image]) -> None:
        self.backbone, self.sam = backbone, _load_sam().to(backbone.model.device, backbone.model.dtype)
        encoded = [self._encode(photo) for photo in examples]
        tokens = torch.stack([each.tokens for each in encoded])
        targets = torch.zeros(tokens.shape[:3])
        targets[:, 6:-6, 7:-7] = 1
        targets[:, :: _GRID - 1] = targets[:, :, :: _GRID - 1] = -1
        self.probe = _ridge(tokens[targets != 0], targets[targets != 0])
        for _ in range(_ROUNDS):
            outlines = torch.stack([self._ask_sam(each, self._rough(each)) > 0 for each in encoded])
            self.probe = _ridge(tokens.flatten(0, 2), 2 * F.adaptive_avg_pool2d(outlines.float(), _GRID).flatten() - 1)

    def __call__(self, photo: Image.Image) -> Region | None:
        """The garment's region, or None if the probe and SAM disagree."""
        encoded = self._encode(photo)
        rough = self._rough(encoded)
        logits = self._ask_sam(encoded, rough)
        outline = logits.numpy() > 0
        # An outline that drops some of the rough shape's inside would teach the head to cut cloth away.
        dropped = ndimage.binary_erosion(rough, iterations=3) & ~outline
        if _iou(outline, rough) < _AGREEMENT or dropped.sum() > 0.01 * outline.sum():
            return None
        return despeckle(_resized(logits, (photo.height, photo.width)) > 0)

    @torch.no_grad()
    def _encode(self, photo: Image.Image) -> _Encoded:
        small, large = (
            normalised([photo.resize((side, side))]).to(self.sam.device) for side in (_GRID * PATCH, _SAM_SIDE)
        )
        tokens = self.backbone(small).tokens[0].float().cpu().permute(1, 2, 0)
        return _Encoded(F.pad(tokens, (0, 1), value=1), self.sam.get_image_embeddings(large.to(self.sam.dtype)))

    def _rough(self, encoded: _Encoded) -> Region:
        pieces, areas = islands(_resized(encoded.tokens @ self.probe, (_SIDE, _SIDE)) > 0)
        return pieces == areas.argmax()

    @torch.no_grad()
    def _ask_sam(self, encoded: _Encoded, rough: Region) -> Tensor:
        """Of SAM's three answers to the rough shape's box and some points in it, the logits of the most alike."""
        depth = ndimage.distance_transform_edt(np.pad(rough, 1))[1:-1, 1:-1]
        inside = np.argwhere(depth > 0.6 * depth.max())[:, ::-1]
        points = inside[np.linspace(0, len(inside) - 1, _POINTS).astype(int)]

        def prompt(values: Any) -> Tensor:
            return (torch.tensor(np.array(values)) * (_SAM_SIDE / _SIDE))[None, None].to(
                self.sam.device, self.sam.dtype
            )

        answers = self.sam(
            image_embeddings=encoded.embeddings, input_boxes=prompt(extent(rough)), input_points=prompt(points)
        )
        return max(answers.pred_masks[0, 0].float().cpu(), key=lambda logits: _iou(logits.numpy() > 0, rough))


def _load_sam() -> Any:
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config.from_pretrained(_SAM)
    config.prompt_encoder_config.image_size = _SAM_SIDE
    config.vision_config.backbone_config.image_size = [_SAM_SIDE] * 2
    config.vision_config.backbone_feature_sizes = [[_SAM_SIDE // stride] * 2 for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(_SAM, config=config).eval()


def _ridge(inputs: Tensor, targets: Tensor) -> Tensor:
    penalty = 0.02 * len(inputs) * torch.eye(inputs.shape[1])
    return torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets)


def _iou(first: Region, second: Region) -> float:
    return float((first & second).sum() / (first | second).sum())


def _resized(scores: Tensor, shape: tuple[int, int]) -> NDArray[np.float32]:
    return F.interpolate(scores[None, None], shape, mode="bicubic")[0, 0].numpy()
