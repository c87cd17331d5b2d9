"""Fit the head. The frozen backbone is most of the cost, so each view's features are kept and used several times."""

from collections import deque
from random import Random
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from recatvton_core.parsing.network import Backbone, BackboneFeatures, Head, normalised
from recatvton_core.parsing.parts import OWN_PARTS, SCENES, Part

from .labels import ALLOWED, Labelled
from .views import Views

_BATCH, _FRESH = 16, 3  # views in a step, and new ones made for it
_KEPT = 3000  # views, at 2 MB each in half precision
_LEARNING_RATE, _SCENE_WEIGHT = 3e-3, 0.15
_SMALL_PARTS = (Part.FACE, Part.HAIR, Part.SKIN, Part.ARMS, Part.HANDS)  # their pixels count double


class _Example(NamedTuple):
    """One view, as the head trains on it."""

    features: BackboneFeatures
    labels: Tensor
    scene: int


def fit_head(items: list[Labelled], backbone: Backbone, steps: int, seed: int = 0) -> Head:
    """Train a new head, on the backbone's device and in its precision."""
    torch.manual_seed(seed)
    rng, device, dtype = Random(seed), backbone.model.device, backbone.model.dtype
    views, head = Views(items, rng), Head().to(device).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, steps + 1, pct_start=0.1)
    kept: deque[_Example] = deque(maxlen=_KEPT)
    for _ in range(min(steps // 16, _KEPT // _FRESH) + 1):  # a head start, or the first views would be learned by heart
        kept.extend(_examples(views, backbone))

    with tqdm(range(steps), "fitting", unit="step") as bar:
        for _ in bar:
            kept.extend(_examples(views, backbone))
            features, labels, scenes = zip(*rng.choices(kept, k=_BATCH), strict=True)
            batch = BackboneFeatures(*(torch.cat(column).to(device) for column in zip(*features, strict=True)))
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                part_logits, scene_logits = head(batch)
            part_loss = partial_label_loss(part_logits.float(), torch.stack(labels).to(device))
            scene_loss = F.cross_entropy(
                scene_logits.float(), torch.tensor(scenes, device=device), label_smoothing=0.02
            )
            optimizer.zero_grad()
            (part_loss + _SCENE_WEIGHT * scene_loss).backward()
            optimizer.step()
            schedule.step()
            bar.set_postfix(parts=f"{part_loss.item():.3f}", scene=f"{scene_loss.item():.3f}", refresh=False)
    return head.eval()


def partial_label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross entropy, where a pixel is right if it is any of the parts that its label allows."""
    allowed = logits.new_tensor([[part in parts for part in OWN_PARTS] for parts in ALLOWED])
    weights = logits.new_tensor([2 if parts[0] in _SMALL_PARTS else 1 for parts in ALLOWED])
    chances = (logits.permute(0, 2, 3, 1).softmax(dim=3) * allowed[labels.long()]).sum(dim=3)
    return -(weights[labels.long()] * (chances + 1e-7).log()).mean()


def _examples(views: Views, backbone: Backbone) -> list[_Example]:
    fresh = [next(views) for _ in range(_FRESH)]
    features = backbone(normalised([view.picture for view in fresh]).to(backbone.model.device))
    size = (features.pixels.shape[3] // 2, features.pixels.shape[2] // 2)  # of the head's answer
    return [
        _Example(
            BackboneFeatures(*(part[row : row + 1].cpu() for part in features)),
            torch.from_numpy(np.array(view.labels.resize(size, Image.Resampling.NEAREST))),
            SCENES.index(view.scene),
        )
        for row, view in enumerate(fresh)
    ]
