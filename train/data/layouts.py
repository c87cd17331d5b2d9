"""The pairs of each data set, as it is really distributed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from recatvton_core.demo.drawing import UNSEEN
from recatvton_core.errors import TryOnError
from recatvton_core.sheets import Faults, read_sheet

from .pairs import Pair

DRAWN = "drawn"
_DRAWN_COUNT = {"train": 60_000, "test": 100}
_DRESSCODE = {"upper": "upper_body", "lower": "lower_body", "dress": "dresses"}


@dataclass(frozen=True)
class Selection:
    """Which part of which data set."""

    data: str  # a folder, a sheet, or "drawn"
    split: str = "train"  # a sheet has none
    unpaired: bool = False  # each person with another's garment
    category: str | None = None
    limit: int | None = None
    cut_out: bool = True  # whether garments are cut out of their photos, where the framing is auto


@dataclass(frozen=True)
class DataSet:
    kind: str
    framing: str  # how it is framed unless the user says otherwise
    pairs: list[Pair]


def read_data_set(selection: Selection, faults: Faults) -> DataSet:
    root = Path(selection.data).expanduser()
    if selection.limit is not None and selection.limit < 1:
        raise TryOnError(f"The limit must be at least 1, not {selection.limit}.")
    if selection.data == DRAWN:
        found = DataSet(DRAWN, "auto", _drawn(selection))
    elif root.is_file():
        found = DataSet("sheet", "auto", _sheet(root, selection, faults))
    elif folder := _holding(root, [f"{selection.split}/image"]):
        found = DataSet("VITON-HD", "whole", list(_viton_hd(folder, selection, faults)))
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
    return [Pair(f"{number - first:06}", number, number + selection.unpaired, number, "upper") for number in numbers]


def _sheet(path: Path, selection: Selection, faults: Faults) -> list[Pair]:
    rows = read_sheet(path, faults)
    pairs = [Pair(f"line-{row.line:06}", row.person, row.garment, row.mask, row.category, row.line) for row in rows]
    if not selection.unpaired:
        return pairs
    swapped = []
    for category in dict.fromkeys(pair.category for pair in pairs):
        alike = [pair for pair in pairs if pair.category == category]
        swapped += [
            replace(pair, garment=other.garment) for pair, other in zip(alike, alike[1:] + alike[:1], strict=True)
        ]
    return swapped


def _viton_hd(root: Path, selection: Selection, faults: Faults) -> Iterator[Pair]:
    """Both lists are shuffled: the garment that a person wears is the one with the person's own file name."""
    folder = root / selection.split
    for line, (person, other, *_) in _listed(root / f"{selection.split}_pairs.txt", faults):
        name = Path(person).stem
        mask = folder / "agnostic-mask" / f"{name}_mask.png"
        garment = folder / "cloth" / (other if selection.unpaired else person)
        pair = Pair(name, folder / "image" / person, garment, mask, "upper", line)
        yield _or_labels(pair, mask, folder / "image-parse-v3" / f"{name}.png", "lip")


def _dresscode(root: Path, selection: Selection, faults: Faults) -> Iterator[Pair]:
    listing = "train_pairs.txt" if selection.split == "train" else f"test_pairs_{'un' * selection.unpaired}paired.txt"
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
    """A copy of the set that has no folder of masks gets them from its label maps."""
    return pair if mask.parent.is_dir() else replace(pair, mask=labels, scheme=scheme)


def _listed(path: Path, faults: Faults) -> Iterator[tuple[int, list[str]]]:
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
