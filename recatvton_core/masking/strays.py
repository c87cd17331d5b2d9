"""Clear a map of parts of the specks that every parser leaves."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..imaging.regions import Region, islands

_SPECK = 0.001  # of everything that is labelled


def without_strays(parts: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The map of parts, with each speck turned into whatever lies around it."""
    limit, stray = _SPECK * np.count_nonzero(parts), np.zeros(parts.shape, bool)
    for part, box in enumerate(ndimage.find_objects(parts + 1)):
        if box:
            pieces, areas = islands(parts[box] == part)
            if (specks := (areas > 0) & (areas < limit)).any():
                stray[box] |= specks[pieces]
    return _filled_inwards(parts, stray)


def _filled_inwards(parts: NDArray[np.uint8], holes: Region) -> NDArray[np.uint8]:
    """Fill each hole from its rim.

    This works on the holes' pixels alone, so its time does not grow with the picture.
    """
    parts, holes = parts.copy(), holes.copy()
    rows, columns = np.nonzero(holes)
    while 0 < len(rows) < parts.size:
        for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            beside = (rows + down).clip(0, parts.shape[0] - 1), (columns + across).clip(0, parts.shape[1] - 1)
            known = ~holes[beside]
            parts[rows[known], columns[known]] = parts[beside][known]
            holes[rows[known], columns[known]] = False
            rows, columns = rows[~known], columns[~known]
    return parts
