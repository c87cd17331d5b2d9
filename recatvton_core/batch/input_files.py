"""Find bad pictures before any work, mostly without decoding them."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from PIL import Image

from ..errors import TryOnError
from ..imaging.files import describe, open_image, read_upright, turn_of
from ..imaging.masks import read_mask, require_same_aspect
from ..sheets import Faults, Row
from .file_names import SUBFOLDERS, same_file_key

_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_MASK_PIXELS = 200_000_000  # decode masks up to this total. An empty one beyond it fails when its row runs


def check_files(rows: Sequence[Row], faults: Faults) -> set[Row]:
    """Add the faults of the rows' files, and return the bad rows.

    Each file is opened once, however many rows name it.
    """
    mask_budget = _MASK_PIXELS

    @cache
    def namesakes(folder: Path) -> dict[str, str]:
        return {same_file_key(path.stem): path.name for path in folder.glob("*")} if os.path.isdir(folder) else {}

    @cache
    def size_or_fault(path: Path, role: str) -> tuple[int, int] | str:
        nonlocal mask_budget
        try:
            size = _upright_size(path, role)
            if role == "mask" and (mask_budget := mask_budget - max(size[0] * size[1], 500_000)) >= 0:
                read_mask(path, size)
        except TryOnError as error:
            twin = None if os.path.exists(path) else namesakes(path.parent).get(same_file_key(path.stem))
            return f"{error} Did you mean {twin}?" if twin else str(error)
        return size

    bad = set()
    for row in rows:
        known = len(faults.found)
        person, garment = size_or_fault(row.person, "person"), size_or_fault(row.garment, "garment")
        mask = size_or_fault(row.mask, "mask") if row.mask else person
        bottom = size_or_fault(row.bottom, "bottom") if row.bottom else garment
        for fault in dict.fromkeys(each for each in (person, garment, mask, bottom) if isinstance(each, str)):
            faults.add(row.line, fault)
        if row.mask and mask != person and isinstance(mask, tuple) and isinstance(person, tuple):
            try:
                require_same_aspect(mask, person, describe(row.mask, "mask"))
            except TryOnError as error:
                faults.add(row.line, error)
        if len(faults.found) > known:
            bad.add(row)
    return bad


def require_outside(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output folder that holds inputs. A run would take its own results for inputs, or replace them."""
    ours = [folder for folder in (out, *(out / name for name in SUBFOLDERS)) if folder.is_dir()]
    for folder in {path.parent for path in inputs}:
        if folder.is_dir() and any(map(folder.samefile, ours)):
            raise TryOnError(f"{folder} holds input pictures, and results would go there too. Choose another --out.")


def is_whole_picture(path: Path) -> bool:
    try:
        return bool(read_upright(path))
    except TryOnError:
        return False


def _upright_size(path: Path, role: str) -> tuple[int, int]:
    """A picture's size once it is upright. It is decoded only if its ending looks wrong."""
    with open_image(path, role) as image:
        size, kind = image.size, image.format or ""
        turn = turn_of(image) if "exif" in image.info else None  # asking a PNG that shows none would decode it
    with path.open("rb") as file:
        ending = _ENDINGS.get(kind, b"")
        file.seek(-len(ending), os.SEEK_END)
        suspect = file.read() != ending  # cut off, or followed by a phone's extra data
    if suspect or kind == "TIFF":  # Pillow's versions differ on when they turn a TIFF
        return read_upright(path, role).size
    return size if turn is None else _swapped(size, turn)


def _swapped(size: tuple[int, int], turn: Image.Transpose) -> tuple[int, int]:
    return size[::-1] if Image.new("1", (2, 1)).transpose(turn).width == 1 else size
