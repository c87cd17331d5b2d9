"""Tell the people in a map of parts apart. A parser labels them all alike."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..imaging.regions import Region, islands
from ..parsing.parts import Part
from .shapes import thickness

_SMALLEST = 0.002  # of the picture; less is a parser's noise
_SMALLEST_FACE = 0.005  # of the body that it is on, which may be several people who touch
_BYSTANDER = 0.08  # of the largest face or body; less is a stray piece of someone


def find_people(parts: NDArray[np.uint8], rough: bool = False) -> list[Region]:
    """Each person's region, largest first. People who touch are divided midway between their faces."""
    anyone = parts != Part.BACKGROUND
    # An outline of clothes alone may be in pieces: an open jacket, two trouser legs.
    gap = max(1, max(parts.shape) // 100, round(thickness(anyone)) if rough else 0)
    bodies, _ = islands(ndimage.maximum_filter(anyone, 2 * gap + 1))
    areas = np.bincount(bodies[anyone], minlength=1)
    if areas.max() < _SMALLEST * parts.size:
        return []
    columns = np.broadcast_to(np.arange(parts.shape[1]), parts.shape)

    # Each person is anchored by a face, or, turned away or cropped, by a body that stands under no other anchor.
    anchors = _faces(np.isin(parts, (Part.FACE, Part.FACE_AND_NECK)), bodies, gap)
    for body in np.argsort(-areas)[: (areas >= _BYSTANDER * areas.max()).sum()]:
        span = columns[bodies == body]
        if not any(span.min() <= x <= span.max() for _, x in anchors):
            anchors.append((int(body), float(span.mean())))

    xs = np.array([x for _, x in anchors])
    owner = np.full(parts.shape, len(anchors))  # no anchor has that index
    for body, box in enumerate(ndimage.find_objects(bodies), start=1):
        inside = (bodies[box] == body) & anyone[box]
        own = np.array([index for index, (where, _) in enumerate(anchors) if where == body], dtype=int)
        if len(own):
            owner[box][inside] = own[np.abs(columns[box][inside][:, None] - xs[own]).argmin(axis=1)]
        else:
            owner[box][inside] = np.abs(columns[box][inside].mean() - xs).argmin()
    people = [_without_far_pieces(owner == index, bodies, anchors[index][0]) for index in range(len(anchors))]
    return sorted(filter(np.any, people), key=lambda person: -person.sum())


def _faces(face: Region, bodies: NDArray[np.int32], gap: int) -> list[tuple[int, float]]:
    """Each face's body and column.

    A second one that is not well to the side of a larger is the same face cut by glasses or hair, or a print.
    """
    pieces, _ = islands(ndimage.maximum_filter(face, gap + 1))
    areas, boxes = np.bincount(pieces[face], minlength=1), ndimage.find_objects(pieces)
    sizes = np.bincount(bodies.ravel())
    found: list[tuple[int, float, int]] = []
    for piece in np.argsort(-areas)[: (areas >= max(_BYSTANDER * areas.max(), 4)).sum()]:
        rows, columns = box = boxes[piece - 1]
        body, x = int(bodies[box][pieces[box] == piece].max()), (columns.start + columns.stop) / 2
        span = max(rows.stop - rows.start, columns.stop - columns.start)
        real = areas[piece] >= _SMALLEST_FACE * sizes[body]
        if real and all(
            body != other or (abs(x - at) > 0.8 * reach and 2.5 * span > reach) for other, at, reach in found
        ):
            found.append((body, x, span))
    return [(body, x) for body, x, _ in found]


def _without_far_pieces(person: Region, bodies: NDArray[np.int32], main: int) -> Region:
    """The person without stray labels across the picture, which would stretch the mask to reach them."""
    span = np.flatnonzero((bodies == main).any(axis=0))
    slack = len(span) // 4
    near = np.unique(bodies[:, max(span[0] - slack, 0) : span[-1] + slack + 1])
    return person & np.isin(bodies, near)
