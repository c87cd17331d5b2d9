"""The pairs of each data set, as it is really distributed."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from recatvton_core.demo.drawing import UNSEEN
from recatvton_core.errors import TryOnError
from recatvton_core.imaging.files import pictures_in
from recatvton_core.sheets import Faults, read_sheet
from recatvton_core.sheets.rows import file_beside

from .pairs import Pair, mark_of

DRAWN = "drawn"
_DRAWN_COUNT = {"train": 60_000, "test": 100}
_DRESSCODE = {"upper": "upper_body", "lower": "lower_body", "dress": "dresses"}


@dataclass(frozen=True)
class Selection:
    """Which part of which data set."""

    data: str  # a folder, a sheet, or "drawn"
    split: str = "train"  # a sheet has none
    unpaired: bool = False  # each person with another's garment
    category: str | None = None  # only these garments. A sheet's rows that name none are taken for it
    limit: int | None = None
    cut_out: bool = True  # whether garments are cut out of their photos, where the framing is auto
    worksheet: str | None = None
    scheme: str = "lip"  # of the label maps in a sheet's column `labels`


@dataclass(frozen=True)
class DataSet:
    """The pairs that a selection stands for."""

    kind: str
    framing: str  # how it is framed unless the user says otherwise
    pairs: list[Pair]


def read_data_set(selection: Selection, faults: Faults) -> DataSet:
    """List the selection's pairs, without opening their pictures. Bad lines go to `faults`."""
    root = Path(selection.data).expanduser()
    if selection.limit is not None and selection.limit < 1:
        raise TryOnError(f"The limit must be at least 1, not {selection.limit}.")
    if selection.data == DRAWN:
        found = DataSet(DRAWN, "auto", _drawn(selection))
    elif root.is_file():
        found = DataSet("sheet", "auto", _sheet(root, selection, faults))
    elif folder := _holding(root, [f"{selection.split}/image"]):
        found = DataSet("VITON-HD", "whole", _viton_hd(folder, selection, faults))
    elif folder := _holding(root, [f"{name}/images" for name in _DRESSCODE.values()]):
        found = DataSet("DressCode", "whole", list(_dresscode(folder, selection, faults)))
    else:
        raise TryOnError(
            f"{root} is not a sheet, a VITON-HD folder (with {selection.split}/image), "
            f"a DressCode folder (with upper_body/images) or '{DRAWN}'."
        )
    pairs = [pair for pair in found.pairs if selection.category in (None, pair.category)][: selection.limit]
    if not pairs and not faults.found:
        raise TryOnError(f"{selection.data} has no {selection.category or selection.split} pairs.")
    return replace(found, pairs=pairs)


def _holding(root: Path, markers: list[str]) -> Path | None:
    """The folder itself, or the one inside it that the archive unpacked to."""
    folders = [root, *sorted(root.iterdir())] if root.is_dir() else []
    return next((folder for folder in folders if any((folder / marker).is_dir() for marker in markers)), None)


def _drawn(selection: Selection) -> list[Pair]:
    first = 0 if selection.split == "train" else UNSEEN
    numbers = range(first, first + (selection.limit or _DRAWN_COUNT[selection.split]))
    shift = 1 if selection.unpaired else 0
    return [Pair(f"{number - first:06}", number, number + shift, number, "upper") for number in numbers]


def _sheet(path: Path, selection: Selection, faults: Faults) -> list[Pair]:
    pairs = []
    for row in read_sheet(path, faults, selection.worksheet):
        category = row.category or selection.category
        pair = Pair(f"line-{row.line:06}", row.person, row.garment, row.mask, category, row.line)
        labels = next((cell for title, cell in row.others if title.lower() == "labels"), "")
        if labels and not row.mask:
            pair = replace(pair, mask=file_beside(path.absolute(), labels), scheme=selection.scheme)
        pairs.append(pair)
    return _unpaired(pairs) if selection.unpaired else pairs


def _unpaired(pairs: list[Pair]) -> list[Pair]:
    """The pairs with another garment of the same category for everyone, however many photos show each garment."""
    swapped = []
    for category in dict.fromkeys(pair.category for pair in pairs):
        wearers = defaultdict(list)
        for pair in (each for each in pairs if each.category == category):
            wearers[mark_of(pair.garment)].append(pair)
        if len(groups := list(wearers.values())) < 2:
            raise TryOnError(
                f"An unpaired test needs two {category or 'different'} garments. Or choose other --metrics."
            )
        for group, following in zip(groups, groups[1:] + groups[:1], strict=True):
            swapped += [replace(pair, garment=following[0].garment) for pair in group]
    return swapped


def _viton_hd(root: Path, selection: Selection, faults: Faults) -> list[Pair]:
    """VITON-HD's pairs. Both its lists are shuffled: the garment that a person wears has the person's own file name."""
    folder, listing, pairs = root / selection.split, root / f"{selection.split}_pairs.txt", []
    lines = (
        _listed(listing, faults)
        if listing.exists()
        else ((0, [path.name] * 2) for path in pictures_in(folder / "image"))
    )
    for line, (person, other, *_) in lines:
        name = Path(person).stem
        mask = folder / "agnostic-mask" / f"{name}_mask.png"
        garment = folder / "cloth" / (other if selection.unpaired else person)
        pair = Pair(name, folder / "image" / person, garment, mask, "upper", line)
        pairs.append(_or_labels(pair, mask, folder / "image-parse-v3" / f"{name}.png", "lip"))
    return _unpaired(pairs) if selection.unpaired and not listing.exists() else pairs


def _dresscode(root: Path, selection: Selection, faults: Faults) -> Iterator[Pair]:
    test = "unpaired" if selection.unpaired else "paired"
    listing = "train_pairs.txt" if selection.split == "train" else f"test_pairs_{test}.txt"
    for category, name in _DRESSCODE.items():
        folder = root / name
        if folder.is_dir() and selection.category in (None, category):
            for line, (person, garment, *_) in _listed(folder / listing, faults):
                stem = Path(person).stem
                mask = folder / "agnostic_masks" / f"{stem}.png"
                pair = Pair(
                    f"{category}-{stem}", folder / "images" / person, folder / "images" / garment, mask, category, line
                )
                yield _or_labels(pair, mask, folder / "label_maps" / f"{stem.rpartition('_')[0]}_4.png", "atr")


def _or_labels(pair: Pair, mask: Path, labels: Path, scheme: str) -> Pair:
    """The pair, with a label map in the place of a missing mask.

    In a copy that has neither, the parser makes the mask.
    """
    if os.path.exists(mask):
        return pair
    if os.path.exists(labels):
        return replace(pair, mask=labels, scheme=scheme)
    return pair if mask.parent.is_dir() or labels.parent.is_dir() else replace(pair, mask=None)


def _listed(path: Path, faults: Faults) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields, from a data set's list of pairs."""
    if not path.is_file():
        raise TryOnError(f"The pair list {path} is missing. It comes with the data set.")
    seen = set()
    for line, text in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), start=1):
        fields = text.split()
        if len(fields) in (2, 3) and text.replace("\t", "").isprintable() and fields[0] not in seen:
            seen.add(fields[0])
            yield line, fields
        elif fields:
            faults.add(line, f"{path} should name a person, only once, and a garment, but has {text[:80]!r}.")
