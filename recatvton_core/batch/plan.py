"""From a sheet or two folders to the list of pictures to make."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..errors import TryOnError, counted, log, some
from ..hashing import digest
from ..imaging.files import pictures_in
from ..sheets import MAX_ROWS, Faults, Row, read_sheet
from .checks import check_files
from .names import safe_stem, same_file_key, seed_for


@dataclass(frozen=True, slots=True)
class Item:
    """One row, resolved. Rows that say exactly the same share a file."""

    row: Row
    file: str
    seed: int
    category: str | None

    @property
    def subject(self) -> tuple[Path, Path | None, str | None]:
        """Items with the same subject share their mask and the person's latent."""
        return self.row.person, self.row.mask, None if self.row.mask else self.category


def plan_sheet(sheet: Path, suffix: str, category: str | None) -> list[Item]:
    faults = Faults()
    return _plan(read_sheet(sheet, faults), sheet, sheet.absolute().parent, suffix, category, faults)


def plan_folders(people: Path, garments: Path, masks: Path | None, suffix: str, category: str | None) -> list[Item]:
    """Every person in every garment. A person's mask, if there is one, is named NAME or NAME_mask after them."""
    faults = Faults()
    persons, clothes = pictures_in(people), pictures_in(garments)
    if len(persons) * len(clothes) > MAX_ROWS:
        raise TryOnError(f"{len(persons)} people in {len(clothes)} garments is more than {MAX_ROWS:,} pictures.")
    found = pictures_in(masks) if masks else []
    by_stem = {path.stem.removesuffix("_mask"): path for path in found} | {path.stem: path for path in found}
    for person in persons if masks else ():
        if person.stem not in by_stem:
            faults.add(0, f"{masks} has no mask named {person.stem} for {person}.")
    rows = [Row(0, person, garment, by_stem.get(person.stem)) for person in persons for garment in clothes]
    return _plan(rows, f"{people} with {garments}", None, suffix, category, faults)


def _listed(rows: list[Row]) -> str:
    lines = f" (line {some([str(row.line) for row in rows], 6)})" if rows[0].line else ""
    return counted(len(rows), "row") + lines


def _plan(
    rows: list[Row], source: object, root: Path | None, suffix: str, category: str | None, faults: Faults
) -> list[Item]:
    check_files(rows, faults)
    faults.stop_if_any(source)

    @cache
    def written(path: Path | None) -> str | None:
        """As the sheet has it, so that moving the whole folder changes nothing."""
        if path is None:
            return None
        return str(path).removeprefix(f"{root}{os.sep}").replace(os.sep, "/") if root else path.name

    identities = [
        digest(*map(written, (row.person, row.garment, row.mask)), row.category, row.name, row.seed) for row in rows
    ]
    stems = [safe_stem(row.name or f"{row.person.stem}__{row.garment.stem}") for row in rows]
    # Every row of a clash is marked, not just the later ones, so that no name depends on the rows' order.
    users = Counter(same_file_key(stem) for stem, _ in set(zip(stems, identities, strict=True)))
    if clashing := [row for row, stem in zip(rows, stems, strict=True) if users[same_file_key(stem)] > 1]:
        log.warning("The file names of %s clash, so each gets a ~ suffix.", _listed(clashing))
    return [
        Item(
            row,
            (stem if users[same_file_key(stem)] == 1 else f"{stem}~{identity[:12]}") + suffix,
            seed_for(identity) if row.seed is None else row.seed,
            row.category or category,
        )
        for row, stem, identity in zip(rows, stems, identities, strict=True)
    ]
