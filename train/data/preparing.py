"""Check a data set, and encode it once so that training never runs the VAE."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from tqdm.auto import tqdm

from recatvton_core.atomic import sole_user
from recatvton_core.checkpoints.catalogue import OWN_PARSER
from recatvton_core.checkpoints.loading import CPU
from recatvton_core.errors import MissingWeights, TryOnError, log
from recatvton_core.imaging.pairs import FramedPair, Framer
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.method.conditioning import encode_unscaled, require_finite
from recatvton_core.parsing.own import OwnParser
from recatvton_core.sheets import Faults
from recatvton_core.standalone.finder import Finder
from recatvton_core.standalone.vae import Vae
from recatvton_core.terms import CATEGORIES, Size
from recatvton_core.wording import counted

from .cache import Cache, Contents
from .completing import completed
from .layouts import DRAWN, Selection, read_data_set
from .pairs import Pair
from .review import CONTACT_SHEET, PROBLEMS, write_contact_sheet, write_problems
from .vetting import flags_of, framed_pairs, readable

_COMMIT_PIXELS = {"cuda": 1 << 22}  # per picture kind; what a kill can lose
_ENOUGH_TO_TELL = 10  # pairs, from which most being flagged means that the sheet is out of step


@dataclass(frozen=True)
class Vetting:
    """How strict `prepare` is."""

    checks: bool = True  # whether the parser looks for pairs that are not pairs
    skip_bad_rows: bool = False
    skip_flagged: bool = False


def prepare(
    selection: Selection,
    out: Path,
    size: Size,
    framing: str | None,
    load_vae: Callable[[], Vae],
    parser: str = OWN_PARSER,
    device: torch.device = CPU,
    vetting: Vetting = Vetting(),
) -> int:
    """Make the cache in `out` hold the selection's pairs. Returns how many had to be encoded."""
    faults, finder = Faults(), Finder(parser, device)
    data = read_data_set(selection, faults)
    framer = Framer(size, framing or data.framing, selection.cut_out)
    with sole_user(out), Cache.open(out, create=True) as store:
        known = store.begin({"size": str(size), "framing": framer.framing})
        pairs = completed(readable(data.pairs, faults), out, framer.cuts_out, finder, faults)
        keys = {pair: pair.fingerprint() for pair in pairs}

        new = list({key: pair for pair, key in keys.items() if key not in known}.values())
        checker = _checker(finder) if new and vetting.checks and data.kind != DRAWN else None
        vetted = _vetted(framed_pairs(new, framer, faults), checker, faults)
        # After a fault the rest are only checked, so that one run names them all.
        wanted = (
            (keys[pair], framed, flags)
            for pair, framed, flags in tqdm(vetted, "encoding", len(new), unit="pair", disable=not new)
            if vetting.skip_bad_rows or not faults.found
        )
        encoded = _encode(wanted, store, cache(load_vae), size)
        if faults.found and not vetting.skip_bad_rows:
            write_problems(out, faults, Faults())
            faults.stop_if_any(selection.data, f"All are in {out / PROBLEMS}. --skip-bad-rows leaves them out.")

        pairs = [pair for pair in pairs if keys[pair] in known or keys[pair] in encoded]
        stored_flags = store.flags() if vetting.checks else {}
        flagged = {pair: " ".join(stored_flags[keys[pair]]) for pair in pairs if keys[pair] in stored_flags}
        _report(out, faults, flagged, vetting)
        write_contact_sheet(out, pairs, flagged, framer)
        if not (pairs := _kept(pairs, flagged, vetting)):
            raise TryOnError(f"No pair of {selection.data} is left. See {out / PROBLEMS}.")
        dropped = store.finish(_contents(size, pairs, keys))
    if dropped:
        log.warning("%s no longer trains on %s of before. To keep them, list them too.", out, counted(dropped, "pair"))
    log.info("%s holds %s at %s, %d of them new.", out, counted(len(pairs), "pair"), size, len(encoded))
    return len(encoded)


def _kept(pairs: list[Pair], flagged: dict[Pair, str], vetting: Vetting) -> list[Pair]:
    """The pairs to train on. Refuses a set of which most are flagged."""
    if vetting.skip_flagged:
        return [pair for pair in pairs if pair not in flagged]
    if len(pairs) >= _ENOUGH_TO_TELL and len(flagged) > len(pairs) / 2:
        raise TryOnError("Most people do not wear their row's garment. Are the rows out of step? See --no-checks.")
    return pairs


def encode_planes(vae: Vae, pairs: Sequence[FramedPair]) -> Tensor:
    """What the cache keeps of each pair: the moments of the whole person, and then the condition's parts."""
    person, mask, garment = (to_pixels(column, vae.device) for column in zip(*pairs, strict=True))
    masked_person, small_mask, encoded_garment = encode_unscaled(vae.moments, person, mask, garment)
    planes = torch.cat([vae.moments(person), masked_person, encoded_garment, small_mask], dim=1)
    require_finite(planes)
    return planes


def _checker(finder: Finder) -> OwnParser | None:
    try:
        return finder.parsers.own()
    except MissingWeights as error:
        log.warning("The pairs cannot be checked. %s", error)
        return None


def _vetted(
    examples: Iterator[tuple[Pair, FramedPair]], checker: OwnParser | None, faults: Faults
) -> Iterator[tuple[Pair, FramedPair, list[str]]]:
    for pair, framed in examples:
        try:
            flags = flags_of(pair, framed, checker) if checker else []
        except TryOnError as error:
            faults.add(pair.line, error)
        else:
            yield pair, framed, flags


def _encode(
    examples: Iterator[tuple[str, FramedPair, list[str]]], store: Cache, vae: Callable[[], Vae], size: Size
) -> set[str]:
    """Encode and store the pairs, and return their keys. The VAE is loaded only if there is one."""
    encoded: set[str] = set()
    for first in examples:
        more = max(1, _COMMIT_PIXELS.get(vae().device.type, 1 << 16) // size.area) - 1
        keys, pictures, flags = zip(first, *islice(examples, more), strict=True)
        store.add(keys, encode_planes(vae(), pictures), flags)
        encoded.update(keys)
    return encoded


def _report(out: Path, faults: Faults, flagged: dict[Pair, str], vetting: Vetting) -> None:
    """Tell of the bad and the flagged pairs, in the log and in a file."""
    doubts = Faults()
    for pair, flags in flagged.items():
        doubts.add(pair.line, f"{pair.person}: {flags}")
    write_problems(out, faults, doubts)
    if faults.found:
        log.warning("These are left out:\n%s", faults.summary())
    if flagged:
        fate = "Such rows are left out" if vetting.skip_flagged else "--skip-flagged leaves such rows out"
        problem = f"In {counted(len(flagged), 'row')}, the person may not wear the garment, or the mask may miss it"
        log.warning("%s. %s. See %s:\n%s", problem, fate, out / CONTACT_SHEET, doubts.summary())


def _contents(size: Size, pairs: list[Pair], keys: dict[Pair, str]) -> Contents:
    named = {pair.category for pair in pairs}
    if None not in named:
        categories = [each for each in CATEGORIES if each in named]
    else:  # a pair with no category may be of any
        categories = list(CATEGORIES) if len(named) > 1 else []
    people, garments = map(list, zip(*(pair.marks() for pair in pairs), strict=True))
    return Contents(str(size), categories, [keys[pair] for pair in pairs], people, garments)
