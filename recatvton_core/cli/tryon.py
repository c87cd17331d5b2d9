"""`recatvton tryon` and `compare`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..checkpoints.card import Card
from ..checkpoints.catalogue import releases_for
from ..checkpoints.store import Store
from ..errors import TryOnError, log
from ..method.presets import PRESETS, require_seed
from ..terms import CATEGORIES, Size
from . import options as shared
from .runner import Commands, add_command

if TYPE_CHECKING:
    from PIL import Image


class _Once(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, *flag: Any) -> None:
        if options.garment:
            parser.error("--garment is given twice. For an outfit, give the second as --bottom.")
        options.garment = value


def register(commands: Commands) -> None:
    parser = add_command(commands, "tryon", tryon)
    add_pictures(parser)
    parser.add_argument("--bottom", type=Path, help="trousers or a skirt to put on too. --garment is then the top")
    parser.add_argument("--no-paste-back", dest="paste_back", action="store_false", help="save the model's own picture")
    parser.add_argument(
        "--save-inputs", type=Path, metavar="DIR", help="also save the three pictures that the model gets"
    )
    shared.add_sampling(parser)
    add_pictures(add_command(commands, "compare", compare))


def add_pictures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--person", type=Path, required=True, help="a photo, at any size")
    parser.add_argument("--garment", type=Path, action=_Once, required=True, help="a photo of it: flat, hung or worn")
    parser.add_argument("--mask", type=Path, help="white where the clothes change (default: found in the photo)")
    parser.add_argument("--category", choices=CATEGORIES, help="the garment's kind (default: told from its photo)")
    parser.add_argument("--out", type=Path, required=True, help="a .png, .jpg or .webp file")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    shared.add_framing(parser)
    shared.add_cut_out(parser)
    shared.add_masking(parser)
    shared.add_model(parser)
    shared.add_reuse(parser)


def tryon(options: argparse.Namespace) -> None:
    """Dress the person in a photo in a garment."""
    from ..imaging.files import save_image
    from ..standalone.finder import Finder

    Card().sampling(**shared.sampling_options(options))  # a mistake need not wait for the model
    saved = _input_paths(options)
    if options.bottom:
        if options.mask or options.category not in (None, "upper") or not options.paste_back:
            raise TryOnError("With --bottom, leave out --mask, --category and --no-paste-back.")
        shared.require_not_input(options.out, [options.bottom])
        options.category = "upper"
    (person, garment, mask), settings = read_pictures(options)
    if options.bottom:  # a mistake in it is found before the model loads
        bottom_options = argparse.Namespace(**vars(options) | {"garment": options.bottom, "category": "lower"})
        (_, bottom, _), bottom_settings = read_pictures(bottom_options)
    model = shared.load_model(options)
    if saved:
        for name, picture in model.inputs(person, garment, mask, **settings)._asdict().items():
            save_image(picture, saved[name])
    sampling = shared.sampling_options(options) | {"reuse": options.reuse, "seed": options.seed}
    result = model(person, garment, mask, **settings, **sampling, paste_back=options.paste_back)
    if options.bottom:  # masked only now, so that the new top stays
        mask = Finder(options.parser, options.device).mask(result, "lower", options.widen, 0, options.who)
        result = model(result, bottom, mask, **bottom_settings, **sampling)
    save_image(result, options.out)
    print(options.out)


def compare(options: argparse.Namespace) -> None:
    """Show the presets side by side, with their times, on your own weights and photos."""
    from ..imaging.contact import contact_sheet
    from ..imaging.files import save_image

    pictures, settings = read_pictures(options)
    model = shared.load_model(options)
    settings |= {"seed": options.seed, "reuse": options.reuse}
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


def read_pictures(
    options: argparse.Namespace,
) -> tuple[tuple["Image.Image", "Image.Image", "Image.Image"], dict[str, Any]]:
    """The person, garment and mask, and the settings to pass with them.

    This finds every mistake that needs no try-on model before gigabytes are downloaded or loaded.
    """
    from ..imaging.files import open_image, require_writable
    from ..standalone.finder import Finder

    require_seed(options.seed)
    if options.size:
        Size.parse(options.size)
    require_writable(options.out)
    shared.require_not_input(options.out, (options.person, options.garment, options.mask))
    open_image(options.person, "person").close()
    finder, cut_out = Finder(options.parser, options.device), options.cut_out and options.framing == "auto"
    with Store().naming_all_missing(releases_for(options.checkpoint, options.base, options.vae)):
        garment = finder.garment(options.garment, options.category, cut_out, needs_category=not options.mask)
        person, mask = finder.photo_and_mask(
            options.person, options.mask, garment.finding, options.widen, options.lengthen, options.who
        )
    if garment.category and not options.category and not options.mask:
        log.info("The garment's category is %s. --category overrides that.", garment.category)
    settings = {"category": garment.category, "size": options.size, "framing": options.framing, "cut_out": False}
    return (person, garment.shown, mask), settings


def _input_paths(options: argparse.Namespace) -> dict[str, Path]:
    """Where --save-inputs writes."""
    from ..imaging.files import require_writable

    if not options.save_inputs:
        return {}
    paths = {name: options.save_inputs / f"{name}.png" for name in ("person", "mask", "garment")}
    for path in paths.values():
        require_writable(path)
        shared.require_not_input(path, (options.person, options.garment, options.mask))
        if path.resolve() == options.out.resolve():
            raise TryOnError(f"--save-inputs and --out would both write {path}. Change one.")
    return paths
