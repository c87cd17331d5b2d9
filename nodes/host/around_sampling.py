"""What happens around every sampling run of our model, whichever sampler node started it."""

from dataclasses import dataclass
from typing import Any

import comfy.conds
import comfy.ldm.modules.attention as host_attention
import torch
from comfy.cli_args import args
from torch import Tensor, nn

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.method.canvas import split
from ...recatvton_core.method.conditioning import require_finite
from ...recatvton_core.speed.choice import Attention, Setup
from .model import SWITCHES, TryOnModel

_LOWEST_FRESH_SIGMA = 2.0  # a run that starts below this noise level must start from a picture


def around_sampling(
    executor: Any,
    guider: Any,
    sigmas: Tensor,
    extra_args: Any,
    callback: Any,
    noise: Tensor,
    latent: Tensor,
    *rest: Any,
) -> Tensor:
    """Check a run's inputs, prepare the engine, and sample.

    As a SAMPLER_SAMPLE wrapper it sees loaded, patched weights.
    """
    model: TryOnModel = guider.inner_model
    conds = [cond for sign in guider.conds.values() for cond in sign or ()]
    options = extra_args["model_options"].get("transformer_options", {})
    _refuse_unsupported(model, conds, options)
    _refuse_swapped(guider.conds)

    if not noise.any():  # a later stage of a split run: the garment's noise is in the latent that it was handed
        for cond in conds:
            known = cond["model_conds"]
            garment = known["recat_garment"].process_cond(len(latent)).cond
            known["recat_noise"] = comfy.conds.CONDRegular((split(latent)[1] - garment) / sigmas[0])
    elif sigmas[0] < _LOWEST_FRESH_SIGMA and SWITCHES not in conds[0] and not split(latent)[0].any():
        raise TryOnError(
            "A low denoise needs a picture to start from. Turn on start_from_person in Encode Person and Garment."
        )

    layers = layers_of(model.diffusion_model)
    resident = not any("hooks" in cond for cond in conds) and all(is_resident(layer, noise.device) for layer in layers)
    direct = model.manual_cast_dtype is None and all(layer.weight.dtype == model.get_dtype() for layer in layers)
    attention = _attention(noise.device, options.get("optimized_attention_override"))
    graphs = not getattr(args, "disable_cuda_graphs", False)
    dtype = model.manual_cast_dtype or model.get_dtype()
    model.engine.prepare(Setup(noise.device, dtype, model.use_compiler, resident, direct, attention, graphs))

    samples = executor(guider, sigmas, extra_args, callback, noise, latent, *rest)
    require_finite(samples)
    return samples


def _refuse_unsupported(model: TryOnModel, conds: list[dict[str, Any]], options: dict[str, Any]) -> None:
    """Refuse hooks that our UNet lacks. Ignoring them would give a picture that the user did not ask for."""
    found = [name for name, key in (("ControlNet", "control"), ("GLIGEN", "gligen")) if any(key in c for c in conds)]
    found += [name for kind in ("patches", "patches_replace") for name, patch in options.get(kind, {}).items() if patch]
    if options.get("wrappers", {}).get("diffusion_model"):
        found.append("a diffusion_model wrapper (such as EasyCache)")
    if model.diffusion_model is not model.engine.unet:
        found.append("a replaced diffusion_model")
    if found:
        raise TryOnError(f"A try-on model does not support {', '.join(found)}. Remove the node that adds it.")


def _refuse_swapped(conds: dict[str, Any]) -> None:
    def shows_garment(sign: str) -> bool:
        return any(cond["model_conds"]["recat_keep"].cond.any() for cond in conds.get(sign) or ())

    if shows_garment("negative") and conds.get("positive") and not shows_garment("positive"):
        raise TryOnError("positive and negative are swapped. Connect each to the output of the same name.")


def layers_of(model: nn.Module) -> list[Any]:
    """The layers that the host may cast, patch or offload."""
    return [layer for layer in model.modules() if hasattr(layer, "comfy_cast_weights")]


def is_resident(layer: nn.Module, device: torch.device) -> bool:
    """Whether a layer is on the device, and neither patched on the fly nor wrapped."""
    wrapped = layer.weight_function or layer.bias_function or layer._forward_hooks or "forward" in vars(layer)
    return not wrapped and layer.weight.device == device


def _attention(device: torch.device, override: Any) -> Attention | None:
    """The host's attention if the user chose one, or if the host does not use PyTorch's here. None stands for ours."""
    if device.type == "cpu":
        ours = not (args.use_split_cross_attention or args.use_quad_cross_attention)
    else:
        ours = host_attention.optimized_attention is host_attention.attention_pytorch
    return None if ours and not override else _HostAttention(override)


@dataclass(frozen=True)
class _HostAttention:
    """The host's attention, with our layout of heads."""

    override: Any  # from a node such as ModelAttentionBackend

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        heads = query.shape[1]
        options = {"optimized_attention_override": self.override} if self.override else {}
        merged = host_attention.optimized_attention(
            *(part.transpose(1, 2).flatten(2) for part in (query, key, value)), heads, transformer_options=options
        )
        return merged.unflatten(2, (heads, -1)).transpose(1, 2)
