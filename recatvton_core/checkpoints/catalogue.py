"""The published weights that can be asked for by name."""

from dataclasses import dataclass
from pathlib import Path

from ..terms import CATEGORIES, Size
from .card import Card

DIFFUSERS_WEIGHTS = "diffusion_pytorch_model.safetensors"
DEFAULT_CHECKPOINT = "DressCode-1024"
BASE = "sd15-inpainting"
VAE = "sd-vae-ft-mse"
BACKBONE = "dinov2-small"
OWN_PARSER = "recatvton-parser"
OWN_PARSER_FILE = Path(__file__).parents[1] / "parsing" / "head.safetensors"
SEGFORMERS = ("fashn-human-parser", "segformer-b2-clothes")
SEGFORMER_LICENCE = "NVIDIA SegFormer, non-commercial"
PARSERS = (OWN_PARSER, *SEGFORMERS)
PARSER_LICENCES = f"{OWN_PARSER}: MIT, on {BACKBONE} (Apache-2.0). {', '.join(SEGFORMERS)}: {SEGFORMER_LICENCE}."
DEMO = "demo"
DEMO_FILE = Path(__file__).parents[1] / "demo" / "demo.safetensors"


@dataclass(frozen=True)
class Release:
    """One set of published weights, and where it is on the hub."""

    name: str  # also the folder that holds its files
    repo: str
    files: tuple[str, ...]  # paths in the repository, the weights first
    licence: str
    card: Card | None = None  # None for what is not a try-on model


def _recatvton(name: str, size: Size, categories: tuple[str, ...]) -> Release:
    card = Card("recatvton", size, categories, "CC BY-NC 4.0")
    files = (f"{name}/unet/{DIFFUSERS_WEIGHTS}", f"{name}/unet/config.json")
    return Release(name, "levinna/DeCo-VTON", files, card.licence, card)


def _catvton(name: str, folder: str, size: Size, categories: tuple[str, ...]) -> Release:
    card = Card("catvton", size, categories, "CC BY-NC-SA 4.0")
    return Release(name, "zhengchong/CatVTON", (f"{folder}/attention/model.safetensors",), card.licence, card)


_SMALL, _LARGE, _TOPS = Size(384, 512), Size(768, 1024), ("upper",)
_TRANSFORMERS_FILES = ("model.safetensors", "config.json")

RELEASES = {
    release.name: release
    for release in (
        _recatvton("DressCode-1024", _LARGE, CATEGORIES),
        _recatvton("DressCode-512", _SMALL, CATEGORIES),
        _recatvton("VITON-HD-1024", _LARGE, _TOPS),
        _recatvton("VITON-HD-512", _SMALL, _TOPS),
        _catvton("CatVTON-mix-1024", "mix-48k-1024", _LARGE, CATEGORIES),
        _catvton("CatVTON-DressCode-512", "dresscode-16k-512", _SMALL, CATEGORIES),
        _catvton("CatVTON-VITON-HD-512", "vitonhd-16k-512", _SMALL, _TOPS),
        Release(
            BASE,
            "stable-diffusion-v1-5/stable-diffusion-inpainting",
            ("unet/diffusion_pytorch_model.fp16.safetensors", "unet/config.json"),
            "CreativeML OpenRAIL-M",
        ),
        Release(VAE, "stabilityai/sd-vae-ft-mse", (DIFFUSERS_WEIGHTS, "config.json"), "MIT"),
        Release(BACKBONE, "facebook/dinov2-small", _TRANSFORMERS_FILES, "Apache-2.0"),
        Release(SEGFORMERS[0], "fashn-ai/fashn-human-parser", _TRANSFORMERS_FILES, SEGFORMER_LICENCE),
        Release(SEGFORMERS[1], "mattmdjaga/segformer_b2_clothes", _TRANSFORMERS_FILES, SEGFORMER_LICENCE),
    )
}
CHECKPOINTS = {name: release for name, release in RELEASES.items() if release.card}


def releases_for(checkpoint: object, base: object = None, vae: object = VAE) -> list[str]:
    """The releases that a try-on with these choices downloads. A choice may also be a path."""
    card = CHECKPOINTS[checkpoint].card if isinstance(checkpoint, str) and checkpoint in CHECKPOINTS else None
    over = (base or BASE) if card and card.recipe == "catvton" else None
    return [name for name in (checkpoint, over, vae, BACKBONE) if isinstance(name, str) and name in RELEASES]


def licence_summary() -> str:
    """One sentence per licence, for wherever users pick a checkpoint."""
    names: dict[str, list[str]] = {}
    for release in CHECKPOINTS.values():
        names.setdefault(release.licence, []).append(release.name)
    sentences = [f"{', '.join(group)}: {licence}, non-commercial." for licence, group in names.items()]
    return " ".join([*sentences, f"{DEMO}: MIT, a tiny model for drawings only."])


def recognise(path: Path) -> Card | None:
    """The card of a released file, told by its name or its folder's: the files themselves carry none."""
    labels = {label.lower() for label in (path.stem, *path.parts[-3:-1])}
    for release in CHECKPOINTS.values():
        if labels & {release.name.lower(), release.files[0].split("/")[0].lower()}:
            return release.card
    return None
