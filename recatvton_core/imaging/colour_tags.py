"""HEIC and AVIF may name their colours by numbers (nclx, ITU-T H.273), not a profile. Pillow ignores those."""

import struct
from functools import cache

from PIL import Image, ImageCms

from ..errors import TryOnError

_SRGB_PRIMARIES = (1, 2, 5, 6)  # 2 is "unspecified", and the last two are television's, which are close
_SRGB_CURVES, _HDR_CURVES = (1, 2, 6, 13, 14, 15), (16, 18)
# Each name, and its red, green and blue in XYZ under D50, as a profile states them.
_WIDE_PRIMARIES = {
    9: ("Rec. 2020", (0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7968)),
    12: ("Display P3", (0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),
}


def profile_for_tags(image: Image.Image, name: str) -> bytes | None:
    """The ICC profile that an open file's tags stand for. None for sRGB, or with no tags."""
    primaries, curve = _tags(image)
    if curve in _HDR_CURVES:
        raise TryOnError(f"{name} is HDR. Export it as an ordinary JPEG or PNG, which fits its brightness to a screen.")
    if curve not in _SRGB_CURVES or primaries not in (*_SRGB_PRIMARIES, *_WIDE_PRIMARIES):
        raise TryOnError(f"{name} is in an unusual colour space (nclx {primaries}, {curve}). Export it as sRGB.")
    return _profile(primaries) if primaries in _WIDE_PRIMARIES else None


def _tags(image: Image.Image) -> tuple[int, int]:
    if tags := image.info.get("nclx_profile"):
        return tags["color_primaries"], tags["transfer_characteristics"]
    if image.format == "AVIF" and (path := getattr(image, "filename", None)):  # its reader does not pass them on
        with open(path, "rb") as file:
            box = file.read(1 << 16).partition(b"colrnclx")[2]
        if len(box) >= 4:
            return struct.unpack_from(">HH", box)
    return _SRGB_PRIMARIES[0], _SRGB_CURVES[0]


@cache
def _profile(primaries: int) -> bytes:
    """LittleCMS's sRGB profile, with other primaries and another name."""
    name, *colours = _WIDE_PRIMARIES[primaries]
    old_name = "sRGB built-in"
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = bytearray(srgb.replace(old_name.encode("utf-16-be"), name.ljust(len(old_name)).encode("utf-16-be")))
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), colours, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)
