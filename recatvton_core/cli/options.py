"""Options that several subcommands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..checkpoints.catalogue import BASE, DEFAULT_CHECKPOINT, OWN_PARSER, PARSER_LICENCES, VAE, licence_summary
from ..errors import TryOnError
from ..method.presets import DEFAULT_PRESET, PRESET_CHOICES, REUSE, SAMPLERS
from ..terms import FRAMINGS, PRECISIONS

if TYPE_CHECKING:
    from ..standalone.pipeline import TryOn


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint",
        default=DEFAULT_CHECKPOINT,
        metavar="NAME|PATH",
        help=f"default: {DEFAULT_CHECKPOINT}. {licence_summary()}",
    )


def add_base(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="NAME|PATH", help=f"what CatVTON's weights are laid over (default: {BASE})")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="auto: half, wherever that is faster")
    parser.add_argument("--device", help="such as cuda, cuda:1, mps or cpu (default: the best there is)")


def add_lora(parser: "argparse._ActionsContainer", what: str = "FILE") -> None:
    parser.add_argument(
        "--lora", action="append", default=[], metavar=f"{what}[:STRENGTH]", help="ours, or for SD 1.5. May be repeated"
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    add_model_parts(parser)


def add_model_parts(parser: argparse.ArgumentParser) -> None:
    add_base(parser)
    add_lora(parser)
    parser.add_argument("--vae", default=VAE, metavar="NAME|PATH", help=f"default: {VAE}")
    add_device(parser)
    add_compile(parser)


def add_compile(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        help="use Triton's kernels on an NVIDIA GPU (default: if Triton is there, and they prove right)",
    )


def add_framing(parser: argparse.ArgumentParser, default: str | None = "auto") -> None:
    parser.add_argument("--size", metavar="WIDTHxHEIGHT", help="the model's working size (default: the checkpoint's)")
    parser.add_argument(
        "--framing", choices=FRAMINGS, default=default, help="auto crops around the mask; whole stretches the pictures"
    )


def add_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parser",
        default=OWN_PARSER,
        metavar="NAME|PATH",
        help=f"default: {OWN_PARSER}. Licences: {PARSER_LICENCES}",
    )


def add_masking(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("automatic masks")
    group.add_argument("--widen", type=float, default=0.0, help="more room all round; 1 is half the body's width")
    group.add_argument("--lengthen", type=float, default=0.0, help="more room below, over the other garment too")
    group.add_argument("--who", type=int, default=1, help="with several people: 1 is the largest, 2 the next")
    add_parser(parser)


def add_worksheet(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--worksheet", metavar="NAME", help="which one, if a workbook has several with rows")


def add_cut_out(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--no-cut-out", dest="cut_out", action="store_false", help="show the model the garment's whole photo"
    )


def add_preset(parser: "argparse._ActionsContainer", default: str | None) -> None:
    parser.add_argument(
        "--preset",
        choices=PRESET_CHOICES,
        default=default,
        help=f"default: {DEFAULT_PRESET}, which is paper unless the checkpoint is distilled",
    )


def add_reuse(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--reuse",
        choices=REUSE,
        help="reuse the garment half between steps (default: auto, if that is as exact as bf16)",
    )


def add_sampling(parser: argparse.ArgumentParser) -> None:
    add_preset(parser, DEFAULT_PRESET)
    parser.add_argument("--sampler", choices=SAMPLERS, help="default: the preset's")
    parser.add_argument("--steps", type=int, help="default: the preset's")
    parser.add_argument("--guidance", type=float, help="how strongly to follow the garment (default: the preset's)")
    parser.add_argument("--eta", type=float, help="DDIM's fresh noise per step, 0 to 1 (default: the preset's)")


def sampling_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("preset", "sampler", "steps", "guidance", "eta")}


def load_tryon(options: argparse.Namespace, checkpoint: str | None = None) -> "TryOn":
    """The model that the options name, or `checkpoint` with their other choices."""
    from ..standalone.pipeline import TryOn

    settings = {name: getattr(options, name) for name in ("base", "lora", "vae", "device", "precision", "compile")}
    return TryOn(checkpoint or options.checkpoint, **settings)


def require_not_input(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse to write over an input."""
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise TryOnError(f"{out} is one of the inputs, and would be lost. Write to another file.")
