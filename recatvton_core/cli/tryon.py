"""`recatvton tryon` and `compare`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..checkpoints.catalogue import releases_for
from ..checkpoints.store import Store, require_known
from ..errors import TryOnError, log
from ..masking.request import MaskRequest
from ..method.presets import PRESETS, require_seed, require_valid_sampling
from ..terms import CATEGORIES, Size
from . import options as shared
from .runner import Commands, add_command

if TYPE_CHECKING:
    from PIL import Image

    from ..standalone.finder import Finder


class _Once(argparse.Action):
    """Refuses a second --garment, which would silently replace the first."""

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


class Inputs(NamedTuple):
    """A command's pictures, once the garment is cut out and the mask is found."""

    person: "Image.Image"
    garment: "Image.Image"
    mask: "Image.Image"
    category: str | None

    def arguments(self, options: argparse.Namespace) -> dict[str, Any]:
        """The arguments with which to call the model."""
        return self._asdict() | {"size": options.size, "framing": options.framing, "cut_out": False}


def tryon(options: argparse.Namespace) -> None:
    """Dress the person in a photo in a garment."""
    from ..imaging.files import save_image

    require_valid_sampling(**shared.sampling_options(options))
    _require_sound(options)
    saved = _input_paths(options)
    if options.bottom and (options.mask or options.category not in (None, "upper") or not options.paste_back):
        raise TryOnError("With --bottom, leave out --mask, --category and --no-paste-back.")
    finder = _finder(options)
    inputs = read_inputs(options, finder, options.garment, "upper" if options.bottom else options.category)
    bottom = read_inputs(options, finder, options.bottom, "lower") if options.bottom else None

    model = shared.load_tryon(options)
    if saved:
        for name, picture in model.inputs(**inputs.arguments(options))._asdict().items():
            save_image(picture, saved[name])
    sampling = shared.sampling_options(options) | {"reuse": options.reuse, "seed": options.seed}
    result = model(**inputs.arguments(options), **sampling, paste_back=options.paste_back)
    if bottom:  # masked again, so that the new top stays
        mask = finder.mask(result, "lower", widen=options.widen, who=options.who)
        result = model(**bottom._replace(person=result, mask=mask).arguments(options), **sampling)
    save_image(result, options.out)
    print(options.out)


def compare(options: argparse.Namespace) -> None:
    """Show the presets side by side, with their times, on your own weights and photos."""
    from ..imaging.contact import contact_sheet
    from ..imaging.files import save_image

    _require_sound(options)
    inputs = read_inputs(options, _finder(options), options.garment, options.category)
    model = shared.load_tryon(options)
    card, arguments = model.checkpoint.card, inputs.arguments(options) | {"seed": options.seed, "reuse": options.reuse}
    # What only a first run waits for is kept out of the times.
    for preset in PRESETS:
        model.generator.check_reuse(card.sampling(preset, reuse=options.reuse), Size.parse(options.size or card.size))
    if model.device.type != "cpu":
        model(**arguments, preset="turbo", progress=False)
    results, captions = [inputs.person, inputs.garment], ["person", "garment"]
    for preset in PRESETS:
        start = time.perf_counter()
        results.append(model(**arguments, preset=preset))
        captions.append(f"{preset}: {time.perf_counter() - start:.2f} s")
        print(captions[-1])
    save_image(contact_sheet([results], captions, min(max(inputs.person.height, 256), 1024)), options.out)
    print(options.out)


def _require_sound(options: argparse.Namespace) -> None:
    """Refuse at once the mistakes that need no torch to find."""
    from ..imaging.files import open_image, require_writable

    require_seed(options.seed)
    if options.size:
        Size.parse(options.size)
    require_writable(options.out)
    for weights in filter(None, (options.checkpoint, options.base, options.vae)):
        require_known(weights)
    open_image(options.person, "person").close()
    open_image(options.garment, "garment").close()


def _finder(options: argparse.Namespace) -> "Finder":
    from ..standalone.finder import Finder

    return Finder(options.parser, options.device)


def read_inputs(options: argparse.Namespace, finder: "Finder", garment: Path, category: str | None) -> Inputs:
    """Read the pictures for one garment. This needs no try-on model, so a mistake shows before one is downloaded."""
    from ..imaging.pairs import cuts_out
    from ..pairing.reading import read_garment, read_person, refuse_if_swapped

    shared.require_not_input(options.out, (options.person, garment, options.mask))
    parsers, cut_out = finder.parsers, cuts_out(options.framing, options.cut_out)
    with Store().naming_all_missing(releases_for(options.checkpoint, options.base, options.vae)):
        found = read_garment(garment, parsers, category, cut_out=cut_out, needs_category=not options.mask)
        refuse_if_swapped(options.person, found.finding, parsers)
        wanted = options.mask or MaskRequest(
            found.finding.required_category(), options.widen, options.lengthen, options.who
        )
        person, mask = read_person(options.person, wanted, parsers)
    if not (category or options.mask):
        log.info("The garment's category is %s. --category overrides that.", found.category)
    return Inputs(person, found.shown, mask, found.category)


def _input_paths(options: argparse.Namespace) -> dict[str, Path]:
    """Where --save-inputs writes."""
    from ..imaging.files import require_writable

    if not options.save_inputs:
        return {}
    paths = {name: options.save_inputs / f"{name}.png" for name in ("person", "mask", "garment")}
    for path in paths.values():
        require_writable(path)
        shared.require_not_input(path, (options.person, options.garment, options.mask, options.bottom))
        if path.resolve() == options.out.resolve():
            raise TryOnError(f"--save-inputs and --out would both write {path}. Change one.")
    return paths
