"""`recatvton download`, `inspect` and `convert`."""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

from ..checkpoints.catalogue import DEFAULT_CHECKPOINT, RELEASES, licence_summary, releases_for
from ..checkpoints.store import Store
from ..errors import TryOnError, require_choice
from ..method.switches import RECIPES
from ..terms import CATEGORIES, PRECISIONS, Size
from .options import add_base, add_lora
from .runner import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "download", download)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {DEFAULT_CHECKPOINT}. {licence_summary()}")
    parser.add_argument("--to", type=Path, metavar="DIR", help="such as ComfyUI/models/recatvton")
    parser.add_argument("--list", action="store_true", help="show what there is, and what is already on disk")

    parser = add_command(commands, "inspect", inspect)
    parser.add_argument("checkpoint", metavar="NAME|PATH")
    parser.add_argument("--json", action="store_true")
    add_base(parser)

    parser = add_command(commands, "convert", convert)
    parser.add_argument("checkpoint", metavar="NAME|PATH")
    parser.add_argument("--out", type=Path, required=True, help="a new .safetensors file, or folder for diffusers")
    parser.add_argument("--layout", choices=("recatvton", "diffusers"), default="recatvton")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="auto keeps the source's")
    add_base(parser)
    add_lora(parser)
    facts = parser.add_argument_group("what the file will say of itself (default: what the source says)")
    facts.add_argument("--recipe", choices=RECIPES, help="also vouches that the source was trained for try-on")
    facts.add_argument("--size", metavar="WIDTHxHEIGHT")
    facts.add_argument("--categories", nargs="+", choices=CATEGORIES)
    facts.add_argument("--licence")


def download(options: argparse.Namespace) -> None:
    """Download released weights, and what they need, for use without a network."""
    store = Store([options.to] if options.to else [])
    if options.list:
        for release in RELEASES.values():
            print(f"{release.name:24}{release.licence:34}{store.find(release) or 'not downloaded'}")
        return
    names = options.names or [DEFAULT_CHECKPOINT]
    for name in names:
        require_choice("download", name, RELEASES)
    needed: list[str] = []
    for name in names:
        needed += releases_for(name) if RELEASES[name].card else [name]
    with store.naming_all_missing(needed):
        for name in dict.fromkeys(needed):
            weights = store.fetch(RELEASES[name]) if options.to else store.locate(name)
            print(f"{name} ({RELEASES[name].licence}): {weights}")


def inspect(options: argparse.Namespace) -> None:
    """Check a checkpoint and say what it is, without loading it."""
    from ..checkpoints.loading import open_checkpoint

    checkpoint = open_checkpoint(options.checkpoint, options.base)
    facts = {
        "file": str(checkpoint.path),
        "layout": checkpoint.layout,
        **asdict(checkpoint.card),
        **asdict(checkpoint.card.switches),
        "size": str(checkpoint.card.size),
        "distilled": checkpoint.card.distilled and checkpoint.card.distilled._asdict(),
        "parameters": checkpoint.parameters,
        **asdict(checkpoint.architecture),
    }
    if options.json:
        print(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        print(f"{name:14}{', '.join(map(str, value)) if isinstance(value, tuple) else value}")


def convert(options: argparse.Namespace) -> None:
    """Write any checkpoint as one self-describing file, or in the authors' diffusers layout."""
    from ..checkpoints.loading import open_checkpoint
    from ..checkpoints.saving import save_checkpoint, save_diffusers
    from ..standalone.devices import DTYPES

    out: Path = options.out
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise TryOnError(f"{out} already exists. Choose a new name, or delete it first.")
    if options.layout == "recatvton" and out.suffix != ".safetensors":
        raise TryOnError(f"{out} must end in .safetensors. For a folder, add --layout diffusers.")
    checkpoint = open_checkpoint(options.checkpoint, options.base, allow_untrained=options.recipe is not None)
    checkpoint = checkpoint.with_loras(options.lora)
    facts = {
        "recipe": options.recipe,
        "size": options.size and Size.parse(options.size),
        "categories": options.categories and tuple(options.categories),
        "licence": options.licence,
    }
    card = replace(checkpoint.card, **{name: value for name, value in facts.items() if value})
    if options.recipe:  # the switches of a mixed recipe would otherwise outlast it
        card = replace(card, inject=None, garment_free=None)
    save = save_diffusers if options.layout == "diffusers" else save_checkpoint
    save(out, checkpoint.read(DTYPES.get(options.precision)), checkpoint.architecture, card)
    print(out)
