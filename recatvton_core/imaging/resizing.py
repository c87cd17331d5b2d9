"""Ways to resize a picture, and whether two sizes have one aspect."""

from PIL import Image


def shrunk(image: Image.Image, side: int) -> Image.Image:
    """The image averaged down by a whole factor, until its longer side is under twice `side`."""
    return image.reduce(max(1, max(image.size) // side))


def sampled(labels: Image.Image, side: int) -> Image.Image:
    """The image with no side longer than `side`, and with no value that was not there before."""
    return labels.resize(sampled_size(labels.size, side), Image.Resampling.NEAREST)


def sampled_size(size: tuple[int, int], side: int) -> tuple[int, int]:
    """The size that `sampled` gives."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def aspect_difference(first: tuple[int, int], second: tuple[int, int]) -> float:
    """How far the first size's aspect is from the second's, as a share of that."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1)


def is_same_aspect(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether two sizes have one aspect. Rounding to whole pixels, or to a multiple of 8, is forgiven."""
    return aspect_difference(first, second) <= 0.01 + 1 / min(*first, *second)


def resize(
    image: Image.Image, size: tuple[int, int], box: tuple[float, float, float, float] | None = None
) -> Image.Image:
    """Resize with Lanczos.

    A much larger image is first averaged down, which looks the same and is several times faster.
    """
    return image.resize(size, Image.Resampling.LANCZOS, box, reducing_gap=2.0)
