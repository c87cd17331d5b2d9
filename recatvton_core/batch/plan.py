"""From a sheet or two folders to the list of pictures to make."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import TryOnError
from ..hashing import digest
from ..imaging.files import pictures_in
from ..sheets import MAX_ROWS, Faults, Row, read_sheet
from .file_names import safe_stem
from .input_files import check_files
from .seeds import seed_for


@dataclass(frozen=True, slots=True)
class Item:
    """One row, resolved. Rows that say exactly the same share an identity, and so a file."""

    row: Row
    identity: str  # of all its cells
    pair: str  # the identity of its person and garment cells alone
    file: str  # the name that it asks for, until `naming` has settled it
    seed: int
    category: str | None

    @property
    def person_key(self) -> tuple[Path, Path | None, str | None]:
        """What decides the framed person. Items with the same key share their mask and the person's latent."""
        return self.row.person, self.row.mask, None if self.row.mask else self.category


class Plan(NamedTuple):
    """What a run is asked to make."""

    items: list[Item]  # the good rows
    faults: Faults
    bad_rows: list[Row]  # those of the others that could be read at all
    source: str  # what messages call it


def plan_sheet(sheet: Path, suffix: str, category: str | None, worksheet: str | None = None) -> Plan:
    """The plan for a sheet. `category` is for rows that have none."""
    faults = Faults()
    return _plan(read_sheet(sheet, faults, worksheet), str(sheet), sheet.absolute().parent, suffix, category, faults)


def plan_folders(people: Path, garments: Path, masks: Path | None, suffix: str, category: str | None) -> Plan:
    """The plan for every person in every garment. A person's mask, if any, is named NAME or NAME_mask after them."""
    persons, clothes = pictures_in(people), pictures_in(garments)
    if len(persons) * len(clothes) > MAX_ROWS:
        raise TryOnError(f"{len(persons)} people in {len(clothes)} garments is more than {MAX_ROWS:,} pictures.")
    found = pictures_in(masks) if masks else []
    by_stem = {path.stem.removesuffix("_mask"): path for path in found} | {path.stem: path for path in found}
    mask_of = {person: masks and by_stem.get(person.stem, masks / f"{person.stem}.png") for person in persons}
    rows = [Row(0, person, garment, mask_of[person]) for person in persons for garment in clothes]
    return _plan(rows, f"{people} with {garments}", None, suffix, category, Faults())


def _plan(rows: list[Row], source: str, root: Path | None, suffix: str, category: str | None, faults: Faults) -> Plan:
    bad = check_files(rows, faults)

    @cache
    def written(path: Path | None) -> str | None:
        """As the sheet has it, so that moving the whole folder changes nothing."""
        if path is None:
            return None
        return str(path).removeprefix(f"{root}{os.sep}").replace(os.sep, "/") if root else path.name

    def item(row: Row) -> Item:
        person, garment, bottom = written(row.person), written(row.garment), [written(row.bottom)] if row.bottom else []
        identity = digest(person, garment, written(row.mask), row.category, row.name, row.seed, *bottom)
        stem = safe_stem(row.name or "__".join(path.stem for path in (row.person, row.garment, row.bottom) if path))
        seed = seed_for(identity) if row.seed is None else row.seed
        return Item(row, identity, digest(person, garment)[:16], stem + suffix, seed, row.pieces[0][1] or category)

    return Plan([item(row) for row in rows if row not in bad], faults, [row for row in rows if row in bad], source)
