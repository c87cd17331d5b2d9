"""ReCatSampler."""

from typing import Any

from comfy_api.latest import io

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.method import presets
from ...recatvton_core.method.canvas import split
from ...recatvton_core.method.widgets import PRESETS_OWN, SWITCH, sampling_from_widgets
from ..host.model import require_try_on_model
from ..host.sampling import sample
from .common import MENU, require_canvas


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
                    options=list(presets.PRESET_CHOICES),
                    default=presets.DEFAULT_PRESET,
                    tooltip="paper: DDIM, 50 steps. fast: DPM++ 2M, 25 steps. turbo: a quick approximation. "
                    "checkpoint: paper, or a distilled checkpoint's own.",
                ),
                io.Int.Input(
                    "steps", default=0, min=0, max=presets.MAX_STEPS, optional=True, tooltip="0 is the preset's."
                ),
                _number_or_preset("guidance", "How strongly to follow the garment, such as 2.5. 1 is twice as fast."),
                io.Combo.Input(
                    "sampler",
                    options=[PRESETS_OWN, *presets.SAMPLERS],
                    optional=True,
                    tooltip="Overrides the preset's.",
                ),
                _number_or_preset("eta", "DDIM's fresh noise per step, from 0 to 1."),
                io.Combo.Input(
                    "gt_injection",
                    options=list(SWITCH),
                    optional=True,
                    tooltip="Rebuild the garment half from the real one at each step. Re-CatVTON: on. CatVTON: off.",
                ),
                io.Combo.Input(
                    "garment_free_cfg",
                    options=list(SWITCH),
                    optional=True,
                    tooltip="Hide the garment entirely from the negative. Re-CatVTON: on. CatVTON: off.",
                ),
                io.String.Input(
                    "seeds",
                    optional=True,
                    force_input=True,
                    tooltip="One seed per image, such as '3 14 15'. Replaces seed.",
                ),
                io.Combo.Input(
                    "reuse",
                    options=list(presets.REUSE),
                    optional=True,
                    tooltip="Reuse the garment half between steps. auto: if that is as exact as bf16.",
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
        seeds: str = "",
        **widgets: Any,
    ) -> io.NodeOutput:
        sampling = sampling_from_widgets(require_try_on_model(model).card, **widgets)
        canvas = latent["samples"]
        require_canvas(canvas)
        if "noise_mask" in latent or split(canvas)[0].any():
            raise TryOnError(
                "Try-On Sampler starts from pure noise. For a start picture or a noise mask, use KSampler."
            )
        samples = sample(model, positive, negative, canvas, _seeds(seeds, seed, len(canvas)), sampling)
        return io.NodeOutput({"samples": samples})


def _number_or_preset(name: str, tooltip: str) -> Any:
    """A text box that also takes a FLOAT: no number is free to stand for the preset's."""
    box = io.String.Input(
        name, default=PRESETS_OWN, optional=True, tooltip=f"{tooltip} '{PRESETS_OWN}' leaves the preset's."
    )
    return io.MultiType.Input(box, types=[io.Float])


def _seeds(listed: str, shared: int, count: int) -> list[int]:
    words = listed.replace(",", " ").split()
    if words and (len(words) != count or not all(word.isdecimal() for word in words)):
        raise TryOnError(f"seeds must be {count} whole numbers, one per image, not {listed[:80]!r}.")
    seeds = [int(word) for word in words] or [shared] * count
    for seed in seeds:
        presets.require_seed(seed)
    return seeds
