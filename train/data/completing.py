"""Give each pair what `recatvton tryon` would find by itself: its category, its garment's cut-out and its mask."""

import json
from dataclasses import replace
from pathlib import Path

from tqdm.auto import tqdm

from recatvton_core.atomic import write_text
from recatvton_core.errors import MissingWeights, TryOnError
from recatvton_core.garments.finding import Finding
from recatvton_core.hashing import file_identity
from recatvton_core.imaging.files import describe, save_image
from recatvton_core.pairing.reading import read_garment, refuse_if_swapped
from recatvton_core.sheets import Faults
from recatvton_core.standalone.finder import Finder

from .pairs import Pair


def completed(pairs: list[Pair], folder: Path, cut_out: bool, finder: Finder, faults: Faults) -> list[Pair]:
    """The pairs that are whole or could be made so.

    What is found is kept in `masks` and `garments` inside `folder`, where users may correct it.
    """
    done, lacks_parser = [], False
    for pair in tqdm(pairs, "finding clothes", unit="pair", delay=1):
        if lacks_parser and pair.mask is None:  # it would only add the same fault
            continue
        try:
            pair = _with_garment(pair, folder / "garments", cut_out and not lacks_parser, finder)
            done.append(_with_mask(pair, folder / "masks", finder))
        except MissingWeights as error:  # one fault, listed with the other rows' own
            faults.add(pair.line, f"it needs the parser. {error}")
            lacks_parser = True
        except TryOnError as error:
            faults.add(pair.line, error)
    return done


def _with_garment(pair: Pair, folder: Path, cut_out: bool, finder: Finder) -> Pair:
    """The pair with its category, and with its garment's cut-out if that needs one. Both are noted in `folder`."""
    needs_category = (pair.mask is None or pair.scheme is not None) and pair.category is None
    if isinstance(pair.garment, int) or not (needs_category or (cut_out and pair.garment.is_file())):
        return pair
    _require_file(pair.garment, "garment")
    stem = f"{pair.garment.stem[:40]}-{pair.category or 'auto'}-{file_identity(pair.garment)[:12]}"
    notes, picture = folder / f"{stem}.json", folder / f"{stem}.png"
    facts = json.loads(notes.read_bytes()) if notes.exists() else {}
    if not facts or (needs_category and not facts["category"]) or (cut_out and not facts["cut_out"]):
        garment = read_garment(
            pair.garment, finder.parsers, pair.category, cut_out=cut_out, needs_category=needs_category
        )
        if garment.finding.needs_cutting:
            refuse_if_swapped(Path(str(pair.person)), garment.finding, finder.parsers)
            save_image(garment.shown, picture)
        facts = {"category": garment.category, "worn": garment.finding.worn, "cut_out": cut_out}
        write_text(notes, json.dumps(facts))
    if needs_category:
        finding = Finding(describe(pair.garment, "garment"), facts["category"], worn=facts["worn"])
        pair = replace(pair, category=finding.required_category())
    return replace(pair, garment=picture) if cut_out and picture.exists() else pair


def _with_mask(pair: Pair, folder: Path, finder: Finder) -> Pair:
    if pair.mask is not None or isinstance(pair.person, int):
        return pair
    _require_file(pair.person, "person")
    path = folder / f"{pair.person.stem[:40]}-{pair.category}-{file_identity(pair.person)[:12]}.png"
    if not path.exists():
        save_image(finder.mask(pair.person, str(pair.category)), path)
    return replace(pair, mask=path)


def _require_file(path: Path, role: str) -> None:
    if not path.is_file():
        raise TryOnError(f"{describe(path, role)} does not exist.")
