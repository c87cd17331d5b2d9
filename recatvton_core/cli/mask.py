"""`recatvton mask`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import TryOnError
from ..masking.request import MaskRequest
from ..terms import CATEGORIES, SCHEMES
from ..wording import first_few
from . import folders
from . import options as shared
from .runner import Commands, add_command

if TYPE_CHECKING:
    from PIL import Image

_EITHER = "FILE|DIR"


def register(commands: Commands) -> None:
    parser = add_command(commands, "mask", mask)
    parser.add_argument("--person", type=Path, metavar=_EITHER, help="parsed, unless --labels or --rough is given")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--labels", type=Path, metavar=_EITHER, help="a parser's label map")
    source.add_argument("--rough", type=Path, metavar=_EITHER, help="a rough mask of the garment that is worn")
    parser.add_argument("--scheme", choices=SCHEMES, help="how --labels are numbered")
    parser.add_argument("--category", choices=CATEGORIES, required=True, help="the kind of garment to make room for")
    parser.add_argument("--out", type=Path, required=True, metavar=_EITHER)
    parser.add_argument("--preview", type=Path, metavar=_EITHER, help="also save the photo with the mask over it")
    parser.add_argument("--device", help="for the parser (default: the best there is)")
    shared.add_masking(parser)


def mask(options: argparse.Namespace) -> int:
    """Make the loose mask that the model expects, for a photo or a folder of them."""
    from ..imaging.files import read_image, save_image
    from ..imaging.previews import overlay

    request = MaskRequest(options.category, options.widen, options.lengthen, options.who)
    given = options.labels or options.rough
    if bool(options.labels) != bool(options.scheme):
        raise TryOnError(f"--labels and --scheme go together. The schemes are {', '.join(SCHEMES)}.")
    if not options.person and (options.preview or not given):
        raise TryOnError("Give the photo as --person.")
    inputs, from_folder = _paired(options.person, given), (options.person or given).is_dir()
    outs = {stem: folders.output_path(options.out, stem, from_folder, paths) for stem, paths in inputs.items()}
    previews = {
        stem: folders.output_path(options.preview, stem, from_folder, paths, ".jpg")
        for stem, paths in inputs.items()
        if options.preview
    }
    if any(previews[stem].resolve() == outs[stem].resolve() for stem in previews):
        raise TryOnError(f"--out and --preview both name {options.out}, so the mask would be lost. Change one.")
    if not given:
        from ..standalone.finder import Finder

        finder = Finder(options.parser, options.device)
        finder.parsers.for_people()  # if it cannot be had, that is said once

    def make(stem: str) -> None:
        person, source = inputs[stem]
        if source:
            result = _from_given(source, options.scheme, person, request)
        elif person:
            result = finder.mask(person, request.category, request.widen, request.lengthen, request.who)
        save_image(result, outs[stem])
        if previews and person:
            save_image(overlay(read_image(person, "person"), result), previews[stem])
        print(outs[stem])

    return folders.for_each(inputs, make)


def _paired(person: Path | None, given: Path | None) -> dict[str, tuple[Path | None, Path | None]]:
    """By each output's stem, the photo and the label map or rough mask that goes with it."""
    people, maps = (folders.pictures_by_stem(source) if source else {} for source in (person, given))
    if person and given and not (person.is_dir() or given.is_dir()):
        return {person.stem: (person, given)}
    if given and (missing := [path.name for stem, path in people.items() if stem not in maps]):
        raise TryOnError(f"{given} has nothing of the same name as {first_few(missing)}.")
    return {stem: (people.get(stem), maps.get(stem)) for stem in people or maps}


def _from_given(source: Path, scheme: str | None, person: Path | None, request: MaskRequest) -> "Image.Image":
    """The mask from a label map, or with no scheme from a rough mask."""
    from ..imaging.files import describe, read_image, read_upright
    from ..imaging.masks import require_same_aspect
    from ..masking.making import mask_from_parts, mask_from_rough
    from ..parsing.label_maps import to_parts

    size = read_upright(person, "person").size if person else None
    if scheme is None:
        rough = read_image(source, "rough mask")
        return mask_from_rough(rough, size or rough.size, request, describe(source, "rough mask"))
    name = describe(source, "label map")
    parts = to_parts(read_upright(source, "label map"), scheme, name)
    require_same_aspect(parts.size, size or parts.size, name)
    return mask_from_parts(parts, request, size, name)
