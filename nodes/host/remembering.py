"""The host's VAE as an encoder that remembers: a new garment does not encode the person again."""

import hashlib
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...recatvton_core.method.conditioning import Encoder, require_sd15_vae
from ...recatvton_core.recent import Recent

_REMEMBERED = 64  # latents per VAE, 0.2 MB each at 768x1024
_memories: WeakKeyDictionary[Any, Recent[Tensor]] = WeakKeyDictionary()


def encoder_for(vae: Any) -> Encoder:
    """A function that encodes with this VAE. Refuses a VAE that is not SD 1.5's."""
    if vae not in _memories:
        require_sd15_vae(vae.encode, "The VAE")
        _memories[vae] = Recent(_REMEMBERED)
    memory = _memories[vae]

    def encode(batch: Tensor) -> Tensor:
        keys = [hashlib.sha256(pixels.numpy()).digest() + str(pixels.shape).encode() for pixels in batch]
        latents = {key: latent for key in keys if (latent := memory.get(key)) is not None}
        if new_rows := {key: row for row, key in enumerate(keys) if key not in latents}:
            encoded = vae.encode(batch[list(new_rows.values())]).float().cpu()
            for key, latent in zip(new_rows, encoded, strict=True):
                latents[key] = latent.clone()
                memory.put(key, latents[key])
        return torch.stack([latents[key] for key in keys])

    return encode
