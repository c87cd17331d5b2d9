"""The host's VAE as an encoder that remembers: a new garment does not encode the person again."""

import hashlib
from collections import OrderedDict
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...recatvton_core.method.conditioning import Encoder, require_sd15_vae

_REMEMBERED = 64  # latents per VAE, 0.2 MB each at 768x1024
_memories: WeakKeyDictionary[Any, OrderedDict[bytes, Tensor]] = WeakKeyDictionary()


def encoder_for(vae: Any) -> Encoder:
    if vae not in _memories:
        require_sd15_vae(vae.encode, "The VAE")
        _memories[vae] = OrderedDict()
    memory = _memories[vae]

    def encode(batch: Tensor) -> Tensor:
        keys = [hashlib.sha256(pixels.numpy()).digest() + str(pixels.shape).encode() for pixels in batch]
        if new := {key: row for row, key in enumerate(keys) if key not in memory}:
            latents = vae.encode(batch[list(new.values())]).float().cpu()
            memory.update(zip(new, (latent.clone() for latent in latents), strict=True))
        for key in keys:
            memory.move_to_end(key)
        encoded = torch.stack([memory[key] for key in keys])
        while len(memory) > _REMEMBERED:
            memory.popitem(last=False)
        return encoded

    return encode
