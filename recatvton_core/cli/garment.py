"""`recatvton garment`."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..errors import TryOnError
from ..terms import CATEGORIES
from . import folders
from . import options as shared
from .runner import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "garment", garment)
    parser.add_argument("photo", type=Path, metavar="FILE|DIR", help="flat, hung or worn")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE|DIR", help="RGBA, at the photo's size")
    parser.add_argument("--category", choices=CATEGORIES, help="which piece, if someone wears it")
    parser.add_argument("--json", action="store_true", help="print what was found in each file")
    parser.add_argument("--device", help="default: the best there is")
    shared.add_parser(parser)


def garment(options: argparse.Namespace) -> int:
    """Cut a garment out of its photo, and tell its category."""
    from ..imaging.files import save_image
    from ..standalone.finder import Finder

    photos, from_folder = folders.pictures_by_stem(options.photo), options.photo.is_dir()
    outs = {stem: folders.output_path(options.out, stem, from_folder, [path]) for stem, path in photos.items()}
    if any(out.suffix.lower() in (".jpg", ".jpeg") for out in outs.values()):
        raise TryOnError(f"{options.out} cannot hold transparency. Name a .png file.")
    finder = Finder(options.parser, options.device)
    finder.parsers.own()  # if it cannot be had, that is said once
    report: dict[str, dict[str, Any]] = {}

    def cut(stem: str) -> None:
        facts: dict[str, Any] = report.setdefault(photos[stem].name, {"category": None})
        try:
            found = finder.garment(photos[stem], options.category)
        except TryOnError as error:
            facts["error"] = str(error)
            raise
        save_image(found.cut_out, outs[stem])
        finding = found.finding
        facts.update(category=finding.category, worn=finding.worn, doubt=finding.doubt or None, file=str(outs[stem]))
        if not options.json:
            print(f"{outs[stem]}: {found.category or 'category unknown'}")

    code = folders.for_each(photos, cut)
    if options.json:
        print(json.dumps(report, indent=2))
    return code
