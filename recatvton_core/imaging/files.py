"""Pictures as users really save them, in and out."""

import io
import os
import struct
import warnings
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..atomic import replacing
from ..errors import TryOnError
from .colour import profile_of, profile_space, to_srgb
from .colour_tags import profile_for_tags

PictureSource = str | Path | Image.Image

MAX_PIXELS = 150_000_000
_READABLE = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif")
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_EXPORT = "Export it with 8 or 16 bits."
_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
_WRITABLE: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "quality": 95, "method": 2},
}


@cache
def _formats() -> list[str]:
    with suppress(ImportError):  # ComfyUI does not have it
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return [kind for kind in _READABLE if kind in Image.OPEN]


def describe(source: PictureSource, role: str) -> str:
    """How a message names this input, such as 'The person me.jpg'."""
    return f"The {role}" if isinstance(source, Image.Image) else f"The {role} {source}"


def pictures_in(folder: Path) -> list[Path]:
    """A folder's picture files, in order. Refuses a folder that has none."""
    found = sorted(
        path.absolute() for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != "."
    )
    if not found:
        raise TryOnError(f"{folder} holds no pictures.")
    return found


def open_image(path: str | Path, role: str = "picture") -> Image.Image:
    """Open a file and check its header. No pixel is decoded yet."""
    name = describe(path, role)
    too_large = f"{name} is larger than {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # we have our own limit
            image = Image.open(path, formats=_formats())
    except Image.DecompressionBombError as error:
        raise TryOnError(too_large) from error
    except UnidentifiedImageError as error:
        with open(path, "rb") as file:
            start = file.read(256)
        if start[4:10] in (b"ftyphe", b"ftypmi") and "HEIF" not in _formats():
            raise TryOnError(f"{name} is HEIC. Export it as JPEG, or install pillow-heif in this Python.") from error
        if start[:4] in (b"II*\0", b"MM\0*"):
            raise TryOnError(f"{name} is damaged, or a TIFF of floating-point colours. {_EXPORT}") from error
        kind = "a web page" if start.lstrip().startswith(b"<") else "damaged, or not a picture"
        raise TryOnError(f"{name} is {kind}. Save the picture itself as JPEG, PNG, WebP or HEIC.") from error
    except (OSError, ValueError) as error:
        raise TryOnError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise TryOnError(too_large)
    return image


def turn_of(image: Image.Image) -> Image.Transpose | None:
    """The turn that makes the image upright, if it needs one. Damaged EXIF data says nothing, as in every viewer."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation))
    except (SyntaxError, ValueError, TypeError, struct.error):
        return None


def read_upright(source: PictureSource, role: str = "picture") -> Image.Image:
    """A decoded copy, turned as its EXIF data says, in the mode it was saved in."""
    name = describe(source, role)
    with nullcontext(source) if isinstance(source, Image.Image) else open_image(source, role) as image:
        try:
            image.load()
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, MemoryError) as error:
            if isinstance(error, MemoryError) or "memory" in str(error).lower():  # each decoder says it in its own way
                raise TryOnError(
                    f"Out of memory. {name} is too large for what is free. Close other programs."
                ) from error
            raise TryOnError(f"{name} is cut off or damaged ({error}). Copy it again.") from error
        if image.mode == "F":
            raise TryOnError(f"{name} holds floating-point values, whose brightness is not defined. {_EXPORT}")
        turn = turn_of(image)
        upright = image.copy() if turn is None else image.transpose(turn)
        if not profile_of(image):
            upright.info["icc_profile"] = profile_for_tags(image, name)
        return upright


def read_image(source: PictureSource, role: str = "picture", keep_grey: bool = False) -> Image.Image:
    """Upright RGB, or RGBA if it has transparency. An RGB colour profile is kept in `info`, unapplied.

    With `keep_grey`, an opaque grey picture stays in mode L.
    """
    image = read_upright(source, role)
    profile = profile_of(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if profile and profile_space(profile) != "RGB":
        if (image.mode, profile_space(profile)) in (("CMYK", "CMYK"), ("L", "GRAY")):
            image = to_srgb(image, profile)
        profile = None
    opaque_mode = "L" if keep_grey and image.mode == "L" else "RGB"
    mode = "RGBA" if image.has_transparency_data else opaque_mode
    image = image if image.mode == mode else image.convert(mode)
    image.info = {"icc_profile": profile} if profile else {}
    return image


def png_bytes(image: Image.Image) -> bytes:
    """The image as a PNG with no metadata, for sending."""
    image.save(buffer := io.BytesIO(), icc_profile=None, **_WRITABLE[".png"])
    return buffer.getvalue()


def require_writable(path: Path) -> None:
    """Refuse a path at which `save_image` would fail."""
    if path.suffix.lower() not in _WRITABLE or path.is_dir():
        raise TryOnError(f"Cannot write {path}. Name a file that ends in one of {', '.join(_WRITABLE)}.")
    folder = next(filter(Path.exists, path.absolute().parents), path.parent)  # a drive may be missing
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise TryOnError(f"Cannot write {path}: {folder} is not a folder that you may write in.")


def save_image(image: Image.Image, path: str | Path) -> None:
    """Write a whole file or none, with the image's colour profile, in the format that the name says."""
    path = Path(path)
    require_writable(path)
    with replacing(path) as scratch:
        write_image(image, scratch, path.suffix)


def write_image(image: Image.Image, path: Path, suffix: str) -> None:
    """Write straight into the file, in the suffix's format. `save_image` is the safe way."""
    image.save(path, icc_profile=profile_of(image), **_WRITABLE[suffix.lower()])
