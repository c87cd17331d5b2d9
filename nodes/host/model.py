"""Our UNet as a ComfyUI model, which any stock sampler can drive."""

from typing import Any

import comfy.conds
import comfy.latent_formats
import comfy.model_base
import comfy.supported_models_base
import torch
from torch import Tensor

from ...recatvton_core.checkpoints.card import Card
from ...recatvton_core.errors import TryOnError
from ...recatvton_core.method.canvas import Condition, split, stack
from ...recatvton_core.method.denoiser import branch_input
from ...recatvton_core.method.switches import Switches
from ...recatvton_core.model.unet import UNet
from ...recatvton_core.speed.engine import Engine

# Keys in a CONDITIONING. The host gives meanings to bare ones such as "mask" and "noise".
CONDITION, SWITCHES = "recat_condition", "recat_switches"
NO_TEXT = "A try-on model takes no text. Connect positive and negative from Encode Person and Garment."


class CanvasFormat(comfy.latent_formats.SD15):
    """SD 1.5's latents, on a canvas of two halves."""

    @staticmethod
    def latent_rgb_factors_reshape(canvas: Tensor) -> Tensor:
        """The part to preview, which is the person. Older hosts lack this hook."""
        return split(canvas)[0]


class TryOnConfig(comfy.supported_models_base.BASE):
    """What the host needs to know of the model's kind."""

    unet_extra_config: dict[str, Any] = {}  # noqa: RUF012 (the host's attribute)
    latent_format = CanvasFormat
    memory_usage_factor = 1.6  # SD 1.5's, and the garment's features that reuse keeps


def _make_unet(model_channels: int, **arguments: Any) -> UNet:
    """Our UNet from the host's config, in which `model_channels` stands only because stock nodes read it."""
    return UNet(**arguments)


class TryOnModel(comfy.model_base.BaseModel):
    """The host's model class around our UNet."""

    def __init__(self, config: TryOnConfig, card: Card, compile: bool | None, device: torch.device) -> None:
        super().__init__(config, device=device, unet_model=_make_unet)
        self.card = card
        self.use_compiler = compile
        self.engine = Engine(self.diffusion_model)

    def extra_conds(self, **kwargs: Any) -> dict[str, Any]:
        """One conditioning's tensors. Positive and negative get the same shapes, so the host runs them as one batch."""
        if CONDITION not in kwargs:
            raise TryOnError(NO_TEXT)
        condition, noise = kwargs[CONDITION].to(kwargs["device"]), kwargs["noise"]
        require_fitting(noise, condition)
        tensors = {
            "recat_person": condition.masked_person,
            "recat_mask": condition.mask,
            "recat_garment": condition.garment,
            "recat_noise": split(noise)[1],
            "recat_keep": kwargs["cross_attn"].reshape(-1).to(noise),
        }
        switches = kwargs.get(SWITCHES, self.card.switches)
        return {SWITCHES: comfy.conds.CONDConstant(switches)} | {
            name: comfy.conds.CONDRegular(value) for name, value in tensors.items()
        }

    def _apply_model(
        self,
        x: Tensor,
        sigma: Tensor,
        c_concat: None = None,
        c_crossattn: None = None,
        control: None = None,
        transformer_options: Any = None,
        **conds: Any,
    ) -> Tensor:
        """One branch of a stock sampler's step: the clean estimate for `x` at `sigma`."""
        switches: Switches = conds[SWITCHES]
        condition = Condition(conds["recat_person"], conds["recat_mask"], conds["recat_garment"])
        if x.shape[2:] != (2 * condition.mask.shape[2], condition.mask.shape[3]):
            raise TryOnError("A try-on model needs its whole canvas. Remove area conditioning and tiling.")
        canvas = branch_input(
            self.model_sampling.calculate_input(sigma, x),
            condition,
            conds["recat_noise"] if switches.inject else None,
            1 / (1 + sigma.view(-1, 1, 1, 1) ** 2),
            conds["recat_keep"],
            switches.garment_free,
        )
        noise = self.engine(canvas, self.model_sampling.timestep(sigma).float())
        denoised = self.model_sampling.calculate_denoised(sigma, noise, x)
        return stack(split(denoised)[0], condition.garment) if switches.inject else denoised

    def memory_required(self, input_shape: list[int], cond_shapes: Any = None) -> float:
        """The host's estimate, scaled by the UNet's width, which it takes to be SD 1.5's."""
        return super().memory_required(input_shape) * self.engine.unet.architecture.widths[0] / 320


def require_fitting(canvas: Tensor, condition: Condition) -> None:
    """Refuse a canvas of another size or batch than the condition."""
    if split(canvas)[1].shape[1:] != condition.garment.shape[1:] or len(canvas) % len(condition.garment):
        raise TryOnError(
            f"The latent {list(canvas.shape)} does not belong to this conditioning. "
            "Connect the latent from the same Encode Person and Garment."
        )


def require_try_on_model(model: Any) -> TryOnModel:
    """The try-on model in a MODEL. Refuses any other."""
    if not isinstance(model.model, TryOnModel):
        raise TryOnError(
            f"The model is {type(model.model).__name__}, not a try-on model. Load it with Load Try-On Model."
        )
    return model.model
