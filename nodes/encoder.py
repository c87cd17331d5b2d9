"""The host's VAE as an encoder that remembers: a new garment does not encode the person again."""

import hashlib
from collections import OrderedDict
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..recatvton_core.method.conditioning import Encoder, require_sd15_vae

_REMEMBERED = 64  # latents per VAE, 0.2 MB each at 768x1024
_memories: WeakKeyDictionary[Any, OrderedDict[bytes, Tensor]] = WeakKeyDictionary()


def encoder_for(vae: Any) -> Encoder:
    if vae not in _memories:
        require_sd15_vae(vae.encode, "The VAE")
        _memories[vae] = OrderedDict()
    memory = _memories[vae]

    def encode_one(pixels: Tensor) -> Tensor:
        key = hashlib.sha256(pixels.numpy()).digest() + str(pixels.shape).encode()
        memory[key] = memory.pop(key) if key in memory else vae.encode(pixels[None]).float().cpu()
        if len(memory) > _REMEMBERED:
            memory.popitem(last=False)
        return memory[key]

    return lambda batch: torch.cat([encode_one(pixels) for pixels in batch])
