"""`recatvton tryon` and `compare`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import TryOnError
from ..method.presets import PRESETS, require_seed, resolve_sampling
from ..terms import CATEGORIES, Size
from . import options as shared
from .runner import Commands, add_command

if TYPE_CHECKING:
    from PIL import Image


def register(commands: Commands) -> None:
    parser = add_command(commands, "tryon", tryon)
    add_pictures(parser)
    parser.add_argument("--no-paste-back", dest="paste_back", action="store_false", help="save the model's own picture")
    shared.add_sampling(parser)
    add_pictures(add_command(commands, "compare", compare))


def add_pictures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--person", type=Path, required=True, help="a photo, at any size")
    parser.add_argument("--garment", type=Path, required=True, help="the garment, flat or on a ghost mannequin")
    parser.add_argument("--mask", type=Path, help="white where the clothes change")
    parser.add_argument("--category", choices=CATEGORIES, help="the garment's kind; with no --mask, one is made for it")
    parser.add_argument("--out", type=Path, required=True, help="a .png, .jpg or .webp file")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    shared.add_framing(parser)
    shared.add_masking(parser)
    shared.add_model(parser)


def tryon(options: argparse.Namespace) -> None:
    """Dress the person in a photo in a garment."""
    from ..imaging.files import save_image

    resolve_sampling(**shared.sampling_options(options))
    person, garment, mask = read_pictures(options)
    result = shared.load_model(options)(
        person,
        garment,
        mask,
        **shared.sampling_options(options),
        **{name: getattr(options, name) for name in ("category", "size", "framing", "seed", "paste_back")},
    )
    save_image(result, options.out)
    print(options.out)


def compare(options: argparse.Namespace) -> None:
    """Show the presets side by side, with their times, on your own weights and photos."""
    from ..imaging.contact import contact_sheet
    from ..imaging.files import save_image

    pictures = read_pictures(options)
    model = shared.load_model(options)
    settings = {name: getattr(options, name) for name in ("category", "size", "framing", "seed")}
    if model.device.type != "cpu":  # keep a GPU's first-run costs out of the first preset's time
        model(*pictures, **settings, preset="turbo", progress=False)
    results, captions = list(pictures[:2]), ["person", "garment"]
    for preset in PRESETS:
        start = time.perf_counter()
        results.append(model(*pictures, **settings, preset=preset))
        captions.append(f"{preset}: {time.perf_counter() - start:.2f} s")
        print(captions[-1])
    save_image(contact_sheet([results], captions, min(max(pictures[0].height, 256), 1024)), options.out)
    print(options.out)


def read_pictures(options: argparse.Namespace) -> tuple["Image.Image", "Image.Image", "Image.Image"]:
    """Find every mistake that needs no model before gigabytes are downloaded or loaded."""
    from ..imaging.files import describe, read_image, require_writable
    from ..imaging.masks import checked

    if not (options.mask or options.category):
        raise TryOnError(f"Give --mask, or --category ({', '.join(CATEGORIES)}) to have the mask made.")
    require_seed(options.seed)
    if options.size:
        Size.parse(options.size)
    require_writable(options.out)
    shared.require_not_input(options.out, (options.person, options.garment, options.mask))
    person, garment = read_image(options.person, "person"), read_image(options.garment, "garment")
    if not options.mask:
        return person, garment, shared.parsed_mask(options, person)
    mask, _ = checked(read_image(options.mask, "mask"), person.size, describe(options.mask, "mask"))
    return person, garment, mask
