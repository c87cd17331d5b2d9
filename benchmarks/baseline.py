"""The authors' method on stock diffusers. It shares no code with the project, so the tests use it as an oracle too."""

from collections.abc import Callable
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn

SCALE = 0.18215
BETAS: dict[str, Any] = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


class Skip:
    """An attention processor that hands back its input."""

    def __call__(self, attn: nn.Module, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return hidden_states


def skip_cross_attention(unet: Any) -> Any:
    unet.set_attn_processor({name: Skip() if "attn2" in name else kept for name, kept in unet.attn_processors.items()})
    return unet


def random_unet(seed: int = 0, **config: Any) -> Any:
    """The released architecture unless `config` says otherwise. The norms are random too, or they would hide errors."""
    torch.manual_seed(seed)
    unet = UNet2DConditionModel(**{"in_channels": 9, "cross_attention_dim": 768, "attention_head_dim": 8} | config)
    with torch.no_grad():
        for layer in unet.modules():
            if isinstance(layer, nn.GroupNorm | nn.LayerNorm):
                layer.weight.normal_(1, 0.2)
                layer.bias.normal_(0, 0.2)
    return skip_cross_attention(unet).eval()


def random_vae(seed: int = 0) -> Any:
    torch.manual_seed(seed)
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    ).eval()


@torch.no_grad()
def encode(vae: Any, pixels: Tensor) -> Tensor:
    """[batch, 3, height, width] in -1..1."""
    return vae.encode(pixels.to(vae.dtype)).latent_dist.mean * SCALE


@torch.no_grad()
def denoise(
    unet: Any,
    person: Tensor,
    mask: Tensor,
    garment: Tensor,
    steps: int,
    seed: int,
    catvton: bool = False,
    on_step: Callable[[], object] = lambda: None,
) -> Tensor:
    """DDIM at eta 1 and guidance 2.5, with both branches in one batch."""
    scheduler = DDIMScheduler(**BETAS, clip_sample=False, set_alpha_to_one=False, steps_offset=1)
    scheduler.set_timesteps(steps, device=person.device)
    count, _, height, width = person.shape
    generators = [torch.Generator().manual_seed(seed) for _ in range(count)]

    def draw() -> Tensor:
        return torch.cat([torch.randn(1, 4, 2 * height, width, generator=each) for each in generators]).to(person)

    latents = draw()
    garment_noise = latents[:, :, height:].clone()
    masks = torch.cat([mask, torch.zeros_like(mask)], dim=2).repeat(2, 1, 1, 1)
    clean = torch.cat([torch.cat([person, torch.zeros_like(garment)], dim=2), torch.cat([person, garment], dim=2)])
    for timestep in scheduler.timesteps:
        if not catvton:
            latents[:, :, height:] = scheduler.add_noise(garment.float(), garment_noise.float(), timestep)
        noisy = torch.cat([latents, latents])
        if not catvton:
            noisy[:count, :, height:] = 0
        without, including = unet(torch.cat([noisy, masks, clean], dim=1), timestep, None).sample.chunk(2)
        guided = without + 2.5 * (including - without)
        latents = scheduler.step(guided, timestep, latents, eta=1.0, variance_noise=draw()).prev_sample
        on_step()
    return latents[:, :, :height]


@torch.no_grad()
def try_on(
    unet: Any,
    vae: Any,
    person: Tensor,
    mask: Tensor,
    garment: Tensor,
    steps: int,
    on_step: Callable[[], object] = lambda: None,
    seed: int = 0,
) -> Tensor:
    """Pictures [batch, height, width, 3] in 0..1 and a mask [batch, height, width], to pictures."""
    person, garment = (2 * pixels.to(vae.device).permute(0, 3, 1, 2).contiguous() - 1 for pixels in (person, garment))
    mask = (mask.to(vae.device)[:, None] >= 0.5).to(vae.dtype)
    hidden, cloth = encode(vae, person * (1 - mask)), encode(vae, garment)
    latents = denoise(
        unet, hidden, nn.functional.interpolate(mask, size=hidden.shape[2:]), cloth, steps, seed, on_step=on_step
    )
    return vae.decode(latents / SCALE).sample.float().permute(0, 2, 3, 1) / 2 + 0.5
