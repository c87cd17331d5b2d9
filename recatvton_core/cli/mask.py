"""`recatvton mask`."""

import argparse
from pathlib import Path

from ..errors import TryOnError
from ..terms import CATEGORIES, SCHEMES
from . import options as shared
from .runner import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "mask", mask)
    parser.add_argument("--person", type=Path, help="the photo; it is parsed unless --labels or --rough is given")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--labels", type=Path, help="a parser's label map")
    source.add_argument("--rough", type=Path, help="a rough mask of the garment that is worn")
    parser.add_argument("--scheme", choices=SCHEMES, help="how --labels are numbered")
    parser.add_argument("--category", choices=CATEGORIES, required=True, help="the kind of garment to make room for")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preview", type=Path, help="also save the photo with the mask over it")
    parser.add_argument("--device", help="for the parser (default: the best there is)")
    shared.add_masking(parser)


def mask(options: argparse.Namespace) -> None:
    """Make the loose mask that the model expects."""
    from ..imaging.files import describe, read_image, read_upright, require_writable, save_image
    from ..imaging.masks import require_same_aspect
    from ..masking.recipe import Fit, mask_from_parts, mask_from_rough, overlay
    from ..masking.schemes import to_parts

    fit = Fit(options.category, options.widen, options.lengthen, options.who)
    if bool(options.labels) != bool(options.scheme):
        raise TryOnError(f"--labels and --scheme go together. The schemes are {', '.join(SCHEMES)}.")
    if not options.person and (options.preview or not (options.labels or options.rough)):
        raise TryOnError("Give the photo as --person.")
    for out in filter(None, (options.out, options.preview)):
        require_writable(out)
        shared.require_not_input(out, (options.person, options.labels, options.rough))
    photo = read_image(options.person, "person") if options.person else None

    if options.labels:
        name = describe(options.labels, "label map")
        parts = to_parts(read_upright(options.labels, "label map"), options.scheme, name)
        require_same_aspect(parts.size, (photo or parts).size, name)
        result = mask_from_parts(parts, fit, (photo or parts).size)
    elif options.rough:
        rough = read_image(options.rough, "rough mask")
        result = mask_from_rough(rough, (photo or rough).size, fit, describe(options.rough, "rough mask"))
    elif photo:
        result = shared.parsed_mask(options, photo)
    save_image(result, options.out)
    if options.preview and photo:
        save_image(overlay(photo, result), options.preview)
    print(options.out)
