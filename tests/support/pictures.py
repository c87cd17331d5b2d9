"""Made-up photos whose every pixel is known."""

import struct
from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def photo(size=(96, 128), seed=0):
    """Smooth random colours."""
    coarse = np.random.default_rng(seed).integers(30, 226, (8, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def mask(size=(96, 128), box=(0.25, 0.25, 0.75, 0.75)):
    image = Image.new("L", size)
    left, top, right, bottom = (round(edge * side) for edge, side in zip(box, size * 2, strict=True))
    image.paste(255, (left, top, right, bottom))
    return image


def cutout(size=(96, 128), colour=(200, 30, 60), hidden=(0, 0, 0)):
    """A T shape on transparency."""
    image = Image.new("RGBA", size, (*hidden, 0))
    draw = ImageDraw.Draw(image)
    for box in ((0.1, 0.15, 0.9, 0.4), (0.3, 0.15, 0.7, 0.85)):
        draw.rectangle([round(edge * side) for edge, side in zip(box, size * 2, strict=True)], fill=(*colour, 255))
    return image


def garment(size=(96, 128), colour=(200, 30, 60), ground="white"):
    return Image.alpha_composite(Image.new("RGBA", size, ground), cutout(size, colour)).convert("RGB")


def on_floor(product, size=(480, 640)):
    """A product photo's garment, small and off centre on boards, and where it lies."""
    boards = np.random.default_rng(0).normal(0, 6, (size[1], size[0], 1)) + np.array([150, 110, 70])
    boards[:, ::60] -= 50
    floor, where = Image.fromarray(boards.astype(np.uint8)), Image.new("L", size)
    product = product.resize((size[0] * 3 // 4, size[1] * 3 // 4), Image.Resampling.LANCZOS)
    cloth = Image.fromarray(ndimage.binary_fill_holes(np.asarray(product).min(axis=2) < 215))
    floor.paste(product, (30, 100), cloth)
    where.paste(255, (30, 100), cloth)
    return floor, np.asarray(where) > 0


def levels(image):
    return np.asarray(image, dtype=np.int16)


def gap(first, second):
    return np.abs(levels(first) - levels(second))


def save_trio(folder, size=(96, 128)):
    paths = [folder / name for name in ("person.png", "garment.png", "mask.png")]
    for image, path in zip((photo(size), garment(), mask(size)), paths, strict=True):
        image.save(path)
    return paths


@cache
def display_p3():
    """LittleCMS's sRGB profile with Display P3's primaries: the two share their transfer curve."""
    from PIL import ImageCms

    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def noise(size):
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8))
