"""Score a folder of results against a folder of references, a few pictures at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.color import deltaE_ciede2000, rgb2lab
from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure
from tqdm.auto import tqdm

from recatvton_core.errors import TryOnError, log, require_choice
from recatvton_core.imaging.colour import as_srgb
from recatvton_core.imaging.files import pictures_in, read_image
from recatvton_core.imaging.masks import read_mask
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.imaging.regions import to_region
from recatvton_core.imaging.resizing import aspect_difference
from recatvton_core.wording import first_few

from . import distances, features
from .names import MASKED, METRICS, OF_SETS, PERCEPTUAL

ENOUGH_FOR_FID = 2000  # about one picture per Inception feature. VITON-HD's test split has 2,032
_BATCH = 8
_MOST_PSNR = 100.0  # equal pictures have no finite PSNR


@dataclass(frozen=True)
class Measurements:
    """A value, or the real and generated feature vectors, for each picture."""

    metrics: Sequence[str]
    names: list[str]
    values: dict[str, Tensor]

    def summary(self, only: set[str] | None = None) -> dict[str, float]:
        """Each metric's score over all the pictures, or over `only` those names."""
        rows = torch.tensor([only is None or name in only for name in self.names])
        scores = {}
        for metric in self.metrics:
            if metric not in OF_SETS:
                scores[metric] = float(self.values[metric][rows].double().mean())
            elif rows.sum() < 2:
                raise TryOnError(f"{metric} needs at least 2 pictures. Leave it out with --metrics.")
            else:
                vectors = self.values["dino" if metric == "dino" else "inception"][rows].unbind(1)
                scores[metric] = (distances.kernel if metric == "kid" else distances.frechet)(*vectors)
        return scores


def small_sample_note(count: int, metrics: Sequence[str]) -> str | None:
    """A warning, if there are too few pictures for these metrics."""
    if count >= ENOUGH_FOR_FID or not {"fid", "dino"} & set(metrics):
        return None
    return f"{count} pictures are too few for FID or its kin: under {ENOUGH_FOR_FID}, it comes out far too high."


class Scorer:
    """The chosen metrics, with their networks."""

    def __init__(self, metrics: Sequence[str], device: torch.device) -> None:
        """Loads every network now, so that a missing one is known before hours of generating."""
        for metric in metrics:
            require_choice("metric", metric, METRICS)
        self.metrics, self.device = tuple(metrics), device
        self._said = ""
        self.lpips = features.lpips(device) if "lpips" in metrics else None
        self.patches = features.dino_patches(device) if "garment_features" in metrics else None
        self.networks = {"inception": features.inception(device)} if {"fid", "kid"} & set(metrics) else {}
        self.networks |= {"dino": features.dino(device)} if "dino" in metrics else {}

    @torch.no_grad()
    def measure(self, real: Path, generated: Path, masks: Path | None = None, paired: bool = True) -> Measurements:
        """Measure each generated picture against the real one of its name."""
        metrics = [metric for metric in self.metrics if paired or metric in OF_SETS]
        masked = [metric for metric in metrics if metric in MASKED + PERCEPTUAL]
        if masked and masks is None:
            raise TryOnError(f"{masked[0]} needs --masks.")
        files = match_folders(real, generated, masks if masked else None)
        names = list(files)
        values: dict[str, list[Tensor]] = defaultdict(list)
        if (note := small_sample_note(len(names), metrics)) and note != self._said:
            log.warning(note)
            self._said = note
        for start in tqdm(range(0, len(names), _BATCH), "scoring", unit="batch", delay=2):
            rows = [files[name] for name in names[start : start + _BATCH]]
            results = [_read(paths[1]) for paths in rows]
            references = [_like(_read(paths[0]), result, paths[0]) for paths, result in zip(rows, results, strict=True)]
            for name, network in self.networks.items():
                values[name] += torch.stack([network(references), network(results)], dim=1).float().cpu()
            for paths, reference, result in zip(rows, references, results, strict=True):
                found = self._compare(reference, result, metrics) | (
                    self._inside(reference, result, paths[2]) if masked else {}
                )
                for metric, value in found.items():
                    values[metric].append(torch.as_tensor(value).float().cpu())
        return Measurements(metrics, names, {name: torch.stack(each) for name, each in values.items()})

    def _compare(self, reference: Image.Image, result: Image.Image, metrics: list[str]) -> dict[str, Tensor]:
        truth, found = to_pixels([reference, result], self.device).permute(0, 3, 1, 2).split(1)
        values = {}
        if "ssim" in metrics:
            values["ssim"] = structural_similarity_index_measure(found, truth, data_range=1.0)
        if "psnr" in metrics:
            values["psnr"] = peak_signal_noise_ratio(found, truth, data_range=1.0).clamp(max=_MOST_PSNR)
        if "lpips" in metrics and self.lpips:
            values["lpips"] = self.lpips(found, truth)[0]
        return values

    def _inside(self, reference: Image.Image, result: Image.Image, path: Path) -> dict[str, float]:
        """The metrics that look inside the mask at `path`."""
        mask = read_mask(path, result.size)
        region = to_region(mask.resize(result.size, Image.Resampling.LANCZOS))
        truth, found = np.asarray(reference)[region], np.asarray(result)[region]
        values = {
            "garment_error": np.abs(truth.astype(np.int16) - found).mean(),
            "garment_colour": deltaE_ciede2000(rgb2lab(truth), rgb2lab(found)).mean(),
            "garment_detail": abs(
                np.log2(_fine_detail(result)[region].mean() / _fine_detail(reference)[region].mean())
            ),
        }
        return values | ({"garment_features": self.patches(reference, result, mask)} if self.patches else {})


def _fine_detail(picture: Image.Image) -> NDArray[np.float32]:
    grey = np.asarray(picture.convert("F"))
    return np.abs(grey - ndimage.gaussian_filter(grey, max(1, picture.height / 256))) + 0.1


def match_folders(real: Path, *others: Path | None) -> dict[str, list[Path]]:
    """Each name's file in every folder, whatever its format.

    Refuses a partial folder, whose score would mean nothing.
    """
    listings = [_by_stem(folder) for folder in (real, *filter(None, others))]
    for folder, listing in zip(filter(None, others), listings[1:], strict=True):
        missing, extra = sorted(listings[0].keys() - listing.keys()), sorted(listing.keys() - listings[0].keys())
        if missing or extra:
            raise TryOnError(
                f"{real} has {len(listings[0])} pictures and {folder} has {len(listing)}: "
                f"{len(missing)} missing ({first_few(missing)}), {len(extra)} extra ({first_few(extra)})."
            )
    return {name: [listing[name] for listing in listings] for name in listings[0]}


def _by_stem(folder: Path) -> dict[str, Path]:
    paths = pictures_in(folder)
    listing = {path.stem.removesuffix("_mask"): path for path in paths}
    if len(listing) < len(paths):
        raise TryOnError(f"{folder} has {len(paths)} pictures under {len(listing)} names. Keep one format of each.")
    return listing


def _read(path: Path) -> Image.Image:
    return as_srgb(read_image(path))


def _like(reference: Image.Image, result: Image.Image, path: Path) -> Image.Image:
    if aspect_difference(reference.size, result.size) > 0.05:
        raise TryOnError(f"{path} is {reference.size} and its result {result.size}: they do not show the same frame.")
    return reference.resize(result.size, Image.Resampling.LANCZOS)
