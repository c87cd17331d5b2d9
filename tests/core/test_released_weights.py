"""Opt-in: RECATVTON_TEST_CHECKPOINT=VITON-HD-512 RECATVTON_TEST_DATA=path/to/viton-hd pytest -k released"""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from recatvton_core import TryOn
from support.pictures import gap

CHECKPOINT, DATA = os.environ.get("RECATVTON_TEST_CHECKPOINT"), os.environ.get("RECATVTON_TEST_DATA")


@pytest.mark.skipif(not (CHECKPOINT and DATA), reason="set RECATVTON_TEST_CHECKPOINT and RECATVTON_TEST_DATA")
def test_a_person_is_redrawn_best_in_their_own_garment():
    split = Path(DATA) / "test"
    people = sorted((split / "image").glob("*.jpg"))[:3]
    garments = [split / "cloth" / person.name for person in people]
    masks = [split / "agnostic-mask" / f"{person.stem}_mask.png" for person in people]
    tryon = TryOn(CHECKPOINT)

    def masked_error(clothes):
        results = tryon(people, clothes, masks, framing="whole", preset="fast")
        regions = [np.asarray(Image.open(mask).convert("L")) > 127 for mask in masks]
        return np.mean([gap(r, Image.open(p))[m].mean() for r, p, m in zip(results, people, regions, strict=True)])

    assert masked_error(garments) < 0.7 * masked_error(garments[1:] + garments[:1])
