"""The pictures in the host's input folder."""

import os
from pathlib import Path

import folder_paths
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.hashing import sha256
from ...recatvton_core.imaging.colour import flatten, profile_of, to_srgb
from ...recatvton_core.imaging.files import open_image, read_image, save_image, turn_of
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.regions import is_ground, to_region
from ...recatvton_core.imaging.resizing import shrunk

MISSING = "There is no picture {!r}. Upload one."
PLACEHOLDER = (64, 64)  # a loader's MASK is zeros of this size for a picture with no transparency or painted mask


def loaded(name: str, longest_side: int | None = None) -> tuple[Tensor, Tensor]:
    """An upload's IMAGE and its MASK."""
    if (path := uploaded(name)) is None:
        raise TryOnError(MISSING.format(name))
    photo, mask = read_image(path), torch.zeros(1, *PLACEHOLDER)
    if longest_side:
        photo.thumbnail((longest_side, longest_side))
    if photo.mode == "RGBA":
        clear = ImageOps.invert(photo.getchannel("A"))
        if _is_cut_out(photo):  # the colours under a ground are junk. Those under paint are the photo's
            clear, photo = clear.point([0] * 255 + [255]), flatten(photo)
        mask, photo = to_pixels([clear]), photo.convert("RGB")
    return to_pixels([to_srgb(photo, profile_of(photo))]), mask


def _is_cut_out(photo: Image.Image) -> bool:
    return photo.mode == "RGBA" and is_ground(~to_region(shrunk(photo.getchannel("A"), 256)))


def upright_copy(name: str, opaque: bool) -> str:
    """The name of a picture with the same look and no EXIF rotation: this one, or a copy in the input folder.

    With `opaque`, it has no transparent ground either.
    """
    if (path := uploaded(name)) is None:
        return name
    with open_image(path) as image:
        opaque = opaque and image.has_transparency_data and _is_cut_out(read_image(path))
        if turn_of(image) is None and not opaque:
            return name
    kind = "opaque" if opaque else "upright"
    copy = Path(folder_paths.get_input_directory(), f"{path.stem[:60]}-{kind}-{sha256(path)[:8]}.png")
    if not copy.exists():
        save_image(flatten(read_image(path)) if opaque else read_image(path), copy)
    return copy.name


def uploaded(name: str | None) -> Path | None:
    """The file of an upload, or None if there is none."""
    path = in_uploads(name)
    return path if path and os.path.isfile(path) else None


def in_uploads(name: str | None) -> Path | None:
    """A path in the host's input folder, or in the one that a suffix such as ' [temp]' names."""
    name, folder = folder_paths.annotated_filepath(name or "")
    root = os.path.abspath(folder or folder_paths.get_input_directory())
    path = Path(os.path.abspath(os.path.join(root, name)))
    return path if path.is_relative_to(root) else None
