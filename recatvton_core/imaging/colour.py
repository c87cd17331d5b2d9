"""Colour profiles and transparency. A photo stays in its own colour space, and only what the model touches is sRGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from ..errors import TryOnError

_TO_WHITE_RELATIVE_XYZ = np.array(
    [[0.43395, 0.37621, 0.18984], [0.21267, 0.71516, 0.07217], [0.01776, 0.10948, 0.87276]], np.float32
)
Colour = tuple[int, int, int]

WHITE = (255, 255, 255)


def profile_of(image: Image.Image) -> bytes | None:
    return image.info.get("icc_profile") or None


def profile_space(profile: bytes) -> str:
    """A profile's colour space, from its header: 'RGB', 'CMYK' or 'GRAY'."""
    return profile[16:20].decode("latin-1").strip()


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    return _convert(image, profile, None) if profile else image


def from_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    return _convert(image, None, profile) if profile else image


def flatten(image: Image.Image, ground: Colour = WHITE) -> Image.Image:
    """An RGB or RGBA image as RGB. Whatever colours hide under the alpha are gone."""
    if image.mode == "RGB":
        return image
    flat = Image.new("RGB", image.size, ground)
    flat.paste(image, mask=image)
    flat.info["icc_profile"] = profile_of(image)
    return flat


def as_srgb(image: Image.Image) -> Image.Image:
    """The image made opaque, with its colour profile applied."""
    return to_srgb(flatten(image), profile_of(image))


def _convert(image: Image.Image, source: bytes | None, target: bytes | None) -> Image.Image:
    converted = _transform(source, target, image.mode).apply(image)
    converted.info["icc_profile"] = target
    return converted


@lru_cache(maxsize=8)
def _transform(source: bytes | None, target: bytes | None, mode: str) -> ImageCms.ImageCmsTransform:
    ends = [BytesIO(profile) if profile else ImageCms.createProfile("sRGB") for profile in (source, target)]
    try:
        return ImageCms.buildTransform(ends[0], ends[1], mode, "RGBA" if mode == "RGBA" else "RGB")
    except ImageCms.PyCMSError as error:
        raise TryOnError(f"The picture's colour profile is damaged ({error}). Save it again as sRGB.") from error


def lab_of(image: Image.Image) -> NDArray[np.float32]:
    """An sRGB picture in CIELAB, [rows, columns, 3]."""
    levels = np.asarray(image.convert("RGB"), np.float32) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    xyz = linear @ _TO_WHITE_RELATIVE_XYZ.T
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).transpose(2, 0, 1)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=2)
