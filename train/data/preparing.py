"""Check a data set, then encode it once so that training never runs the VAE."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from tqdm.auto import tqdm

from recatvton_core.checkpoints.catalogue import OWN_PARSER
from recatvton_core.checkpoints.loading import CPU
from recatvton_core.errors import counted, log
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.method.conditioning import hide, latent_mask, require_finite
from recatvton_core.sheets import Faults
from recatvton_core.standalone.vae import Vae
from recatvton_core.terms import CATEGORIES, Size

from .cache import Cache, Contents
from .checking import check_pairs
from .completing import completed
from .layouts import Selection, read_data_set
from .pairs import Example, Pair
from .workers import in_parallel

_COMMIT_PIXELS = {"cuda": 1 << 22}  # per picture kind; what a kill can lose


def prepare(
    selection: Selection,
    out: Path,
    size: Size,
    framing: str | None,
    load_vae: Callable[[], Vae],
    parser: str = OWN_PARSER,
    device: torch.device = CPU,
) -> int:
    """Returns how many pairs had to be encoded."""
    faults = Faults()
    data = read_data_set(selection, faults)
    framing = framing or data.framing
    cut_out = selection.cut_out and framing == "auto"
    data = replace(data, pairs=completed(data.pairs, out / "masks", cut_out, parser, device, faults))
    keys = list(in_parallel(Pair.fingerprint, data.pairs))
    with Cache.open(out, create=True) as cache:
        known = cache.begin({"size": str(size), "framing": framing})
        check_pairs(
            [pair for key, pair in zip(keys, data.pairs, strict=True) if key not in known], size, framing, faults
        )
        faults.stop_if_any(selection.data)

        new = {key: pair for key, pair in zip(keys, data.pairs, strict=True) if key not in known}
        if new:
            vae = load_vae()
            count = max(1, _COMMIT_PIXELS.get(vae.device.type, 1 << 16) // size.area)
            examples = zip(
                new, in_parallel(partial(Pair.example, size=size, framing=framing), list(new.values())), strict=True
            )
            with tqdm(desc="encoding", total=len(new), unit="pair") as bar:
                while batch := dict(islice(examples, count)):
                    cache.add(list(batch), encode_examples(vae, list(batch.values())))
                    bar.update(len(batch))
        named = {pair.category for pair in data.pairs}
        categories = [each for each in CATEGORIES if named & {each, None} and named != {None}]
        if dropped := cache.finish(Contents(str(size), categories, keys)):
            log.warning(
                "%s no longer trains on %s of before. To keep them, list them too.", out, counted(dropped, "pair")
            )
    log.info("%s holds %s at %s, %d of them new.", out, counted(len(keys), f"{data.kind} pair"), size, len(new))
    return len(new)


def encode_examples(vae: Vae, examples: Sequence[Example]) -> Tensor:
    """The cache's planes."""
    columns = zip(*((each.framed.person, each.framed.mask, each.garment) for each in examples), strict=True)
    person, mask, garment = (to_pixels(column, vae.device) for column in columns)
    planes = torch.cat([*map(vae.moments, (person, hide(person, mask), garment)), latent_mask(mask)], dim=1)
    require_finite(planes)
    return planes
