"""ReCatSampler."""

from typing import Any

from comfy_api.latest import io

from ...recatvton_core.errors import TryOnError, require_choice
from ...recatvton_core.method import presets
from ...recatvton_core.method.canvas import split
from ...recatvton_core.method.presets import Sampling
from ..host.model import require_try_on_model
from ..host.solving import sample
from .common import MENU, require_canvas

_SWITCH = {"checkpoint": None, "on": True, "off": False}
_PRESET = "preset"


class ReCatSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatSampler",
            display_name="Try-On Sampler",
            category=MENU,
            description="Samples as the paper does. A seed gives the same picture alone or in a batch.",
            inputs=[
                io.Model.Input("model", tooltip="From Load Try-On Model, with any LoRAs."),
                io.Conditioning.Input("positive", tooltip="From Encode Person and Garment."),
                io.Conditioning.Input("negative", tooltip="From Encode Person and Garment."),
                io.Latent.Input("latent", tooltip="From Encode Person and Garment."),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=presets.MAX_SEED,
                    control_after_generate=True,
                    tooltip="Change it for another take. Every image of a batch gets this seed.",
                ),
                io.Combo.Input(
                    "preset",
                    options=list(presets.PRESETS),
                    default=presets.DEFAULT_PRESET,
                    tooltip="paper: DDIM, 50 steps. fast: DPM++ 2M, 25 steps. turbo: a quick approximation.",
                ),
                io.Int.Input(
                    "steps", default=0, min=0, max=presets.MAX_STEPS, optional=True, tooltip="0 is the preset's."
                ),
                io.Float.Input(
                    "guidance",
                    default=Sampling.guidance,
                    min=0.0,
                    max=30.0,
                    step=0.1,
                    optional=True,
                    tooltip="How strongly to follow the garment. 1 is twice as fast.",
                ),
                io.Combo.Input(
                    "sampler", options=[_PRESET, *presets.SAMPLERS], optional=True, tooltip="Overrides the preset's."
                ),
                io.Float.Input(
                    "eta",
                    default=Sampling.eta,
                    min=0.0,
                    max=1.0,
                    step=0.05,
                    optional=True,
                    tooltip="DDIM's fresh noise per step. 0 adds none.",
                ),
                io.Combo.Input(
                    "gt_injection",
                    options=list(_SWITCH),
                    optional=True,
                    tooltip="Rebuild the garment half from the real one at each step. Re-CatVTON: on. CatVTON: off.",
                ),
                io.Combo.Input(
                    "garment_free_cfg",
                    options=list(_SWITCH),
                    optional=True,
                    tooltip="Hide the garment entirely from the negative. Re-CatVTON: on. CatVTON: off.",
                ),
                io.String.Input(
                    "seeds",
                    optional=True,
                    force_input=True,
                    tooltip="One seed per image, such as '3 14 15'. Replaces seed.",
                ),
            ],
            outputs=[io.Latent.Output(tooltip="The canvas. Split it before decoding.")],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: list[Any],
        negative: list[Any],
        latent: dict[str, Any],
        seed: int,
        preset: str,
        steps: int = 0,
        guidance: float | None = None,
        sampler: str = _PRESET,
        eta: float | None = None,
        gt_injection: str = "checkpoint",
        garment_free_cfg: str = "checkpoint",
        seeds: str = "",
    ) -> io.NodeOutput:
        require_choice("gt_injection", gt_injection, _SWITCH)
        require_choice("garment_free_cfg", garment_free_cfg, _SWITCH)
        recipe = require_try_on_model(model).card.switches.switched(_SWITCH[gt_injection], _SWITCH[garment_free_cfg])
        sampling = presets.resolve_sampling(
            preset, sampler=None if sampler == _PRESET else sampler, steps=steps or None, guidance=guidance, eta=eta
        )
        canvas = latent["samples"]
        require_canvas(canvas)
        if "noise_mask" in latent or split(canvas)[0].any():
            raise TryOnError(
                "Try-On Sampler starts from pure noise. For a start picture or a noise mask, use KSampler."
            )
        samples = sample(model, positive, negative, canvas, _seeds(seeds, seed, len(canvas)), sampling, recipe)
        return io.NodeOutput({"samples": samples})


def _seeds(listed: str, shared: int, count: int) -> list[int]:
    words = listed.replace(",", " ").split()
    if words and (len(words) != count or not all(word.isdecimal() for word in words)):
        raise TryOnError(f"seeds must be {count} whole numbers, one per image, not {listed[:80]!r}.")
    seeds = [int(word) for word in words] or [shared] * count
    for seed in seeds:
        presets.require_seed(seed)
    return seeds
