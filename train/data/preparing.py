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
from recatvton_core.errors import MissingWeights, TryOnError, counted, log
from recatvton_core.imaging.pairs import FramedPair
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.method.conditioning import hide, latent_mask, require_finite
from recatvton_core.parsing.own import OwnParser
from recatvton_core.sheets import Faults
from recatvton_core.standalone.finder import Finder
from recatvton_core.standalone.vae import Vae
from recatvton_core.terms import CATEGORIES, Size

from .cache import Cache, Contents
from .completing import completed
from .layouts import DRAWN, Selection, read_data_set
from .pairs import Pair
from .review import PROBLEMS, write_contact_sheet, write_problems
from .vetting import flags_of, framed_pairs, readable

_COMMIT_PIXELS = {"cuda": 1 << 22}  # per picture kind; what a kill can lose
_ENOUGH_TO_TELL = 10  # pairs, from which most being flagged means that the sheet is out of step


@dataclass(frozen=True)
class Vetting:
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
    """Returns how many pairs had to be encoded."""
    faults = Faults()
    data = read_data_set(selection, faults)
    framing, finder = framing or data.framing, Finder(parser, device)

    with sole_user(out), Cache.open(out, create=True) as store:
        known = store.begin({"size": str(size), "framing": framing})
        pairs = readable(data.pairs, faults)
        pairs = completed(pairs, out / "masks", selection.cut_out and framing == "auto", finder, faults)
        keys = {pair: pair.fingerprint() for pair in pairs}
        new = list({key: pair for pair, key in keys.items() if key not in known}.values())
        checker = _checker(finder) if new and vetting.checks and data.kind != DRAWN else None
        examples = _vetted(framed_pairs(new, size, framing, faults), checker, faults)
        examples = iter(tqdm(examples, "encoding", len(new), unit="pair", disable=not new))
        # After a fault the rest are only checked, so that one run names them all.
        wanted = (
            (keys[pair], framed, flags) for pair, framed, flags in examples if vetting.skip_bad_rows or not faults.found
        )
        encoded = _encode(wanted, store, cache(load_vae), size)
        if faults.found and not vetting.skip_bad_rows:
            write_problems(out, faults, Faults())
            faults.stop_if_any(selection.data, f"All are in {out / PROBLEMS}. --skip-bad-rows leaves them out.")

        stored_flags = store.flags()
        pairs = [pair for pair in pairs if keys[pair] in known or keys[pair] in encoded]
        flagged = {
            pair: " ".join(found) for pair in pairs if vetting.checks and (found := stored_flags.get(keys[pair]))
        }
        _report(out, faults, flagged, vetting)
        write_contact_sheet(out, pairs, flagged, size, framing)
        if not vetting.skip_flagged and len(pairs) >= _ENOUGH_TO_TELL and len(flagged) > len(pairs) / 2:
            raise TryOnError("Most people do not wear their row's garment. Are the rows out of step? See --no-checks.")
        if not (pairs := [pair for pair in pairs if not (vetting.skip_flagged and pair in flagged)]):
            raise TryOnError(f"No pair of {selection.data} is left. See {out / PROBLEMS}.")
        if dropped := store.finish(_contents(size, pairs, keys)):
            log.warning(
                "%s no longer trains on %s of before. To keep them, list them too.", out, counted(dropped, "pair")
            )
    log.info("%s holds %s at %s, %d of them new.", out, counted(len(pairs), f"{data.kind} pair"), size, len(encoded))
    return len(encoded)


def encode_examples(vae: Vae, examples: Sequence[FramedPair]) -> Tensor:
    """The cache's planes."""
    person, mask, garment = (to_pixels(column, vae.device) for column in zip(*examples, strict=True))
    planes = torch.cat([*map(vae.moments, (person, hide(person, mask), garment)), latent_mask(mask)], dim=1)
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
    """Returns their keys. The VAE is loaded only if there is one."""
    encoded: set[str] = set()
    for first in examples:
        more = max(1, _COMMIT_PIXELS.get(vae().device.type, 1 << 16) // size.area) - 1
        keys, pictures, flags = zip(first, *islice(examples, more), strict=True)
        store.add(keys, encode_examples(vae(), pictures), flags)
        encoded.update(keys)
    return encoded


def _report(out: Path, faults: Faults, flagged: dict[Pair, str], vetting: Vetting) -> None:
    doubts = Faults()
    for pair, flags in flagged.items():
        doubts.add(pair.line, f"{pair.person}: {flags}")
    write_problems(out, faults, doubts)
    if faults.found:
        log.warning("These are left out:\n%s", faults.summary())
    if flagged:
        fate = "are left out" if vetting.skip_flagged else "stay in unless you add --skip-flagged"
        log.warning(
            "%s may be no pairs, and %s. See %s:\n%s",
            counted(len(flagged), "row"),
            fate,
            out / PROBLEMS,
            doubts.summary(),
        )


def _contents(size: Size, pairs: list[Pair], keys: dict[Pair, str]) -> Contents:
    named = {pair.category for pair in pairs}
    categories = [each for each in CATEGORIES if named & {each, None} and named != {None}]
    people, garments = map(list, zip(*(pair.marks() for pair in pairs), strict=True))
    return Contents(str(size), categories, [keys[pair] for pair in pairs], people, garments)
