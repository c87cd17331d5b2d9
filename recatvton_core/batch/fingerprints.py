"""A digest of all that decides a row's pixels: its pictures, its resolved settings, and the weights themselves."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

from ..graph import is_link
from ..hashing import digest
from ..method.presets import Sampling
from ..method.widgets import sampling_from_widgets
from .plan import Item
from .preflight import ServerWeights
from .version_1 import first_method
from .workflow import Workflow

_SET_BY_EACH_ROW = ("seed", "noise_seed", "seeds")
# Inputs that a workflow may lack, because it is older than they are. They then have these values.
_IMPLIED: dict[str, dict[str, Any]] = {
    "GarmentConcatEncode": {"cut_out": True, "category": "auto"},
    "ReCatLoader": {"weights": "auto"},
}


class Fingerprints:
    """The fingerprints of one run's rows."""

    def __init__(
        self, workflow: Workflow, weights: ServerWeights, hashes: Mapping[Path, str], first_loras: Mapping[str, str]
    ) -> None:
        self.hashes, self._has_new_flags = hashes, bool(workflow.added_loras)
        if workflow.is_shipped:
            encoder, masker = workflow.inputs(workflow.encoder), workflow.inputs(workflow.only("ReCatMask"))
            sampling = _sampling(workflow.inputs(workflow.only("ReCatSampler")), weights)
            size, cut_out = str(workflow.working_size(weights.card)), encoder.get("cut_out", True)
            loras = sorted((weights.loras.get(name, name), strength) for name, strength in workflow.added_loras)
            settings, self._parser = digest(sampling, size, encoder["framing"], cut_out, loras), masker["parser"]
        else:
            settings, self._parser = _wiring(workflow, weights), None
        self._method = digest(settings, weights.checksums, weights.vae, sorted(weights.loras.values()))
        self._first_method = first_method(workflow, weights, first_loras)

    def of(self, item: Item) -> tuple[str, str]:
        """A row's fingerprint, and the one that a record of version 1 would have for it."""
        row = item.row
        person, garment, mask = self.hashes[row.person], self.hashes[row.garment], row.mask and self.hashes[row.mask]
        bottom, parser = row.bottom and self.hashes[row.bottom], None if mask else self._parser
        now = digest(person, garment, mask, bottom, item.category, parser, item.seed, self._method)
        first = digest(person, garment, mask, None if mask else item.category or "upper", item.seed, self._first_method)
        return now, now if bottom or self._has_new_flags else first


def _sampling(widgets: dict[str, Any], weights: ServerWeights) -> list[tuple[str, Any]]:
    """The settings that count. Defaults are left out, so that a new setting changes nothing, and so is reuse."""
    resolved = asdict(sampling_from_widgets(weights.card, **widgets)) | {"reuse": Sampling.reuse}
    return [(each.name, resolved[each.name]) for each in fields(Sampling) if resolved[each.name] != each.default]


def _wiring(workflow: Workflow, weights: ServerWeights) -> str:
    """A digest of a user's own workflow by what its nodes do, whatever their numbers, titles and files' names."""

    @cache
    def of(key: str) -> str:
        if key in (workflow.person, workflow.garment):
            return "person" if key == workflow.person else "garment"
        kind, inputs = workflow.graph[key]["class_type"], workflow.inputs(key)
        links = sorted((name, of(value[0]), value[1]) for name, value in inputs.items() if is_link(value))
        values = {name: value for name, value in inputs.items() if not is_link(value) and name not in _SET_BY_EACH_ROW}
        values = _IMPLIED.get(kind, {}) | values
        if kind == "ReCatSampler":
            values = dict(_sampling(values, weights))
        elif kind == "ReCatLoader":
            values = {"weights": values["weights"]}
        plain = {name: float(value) if type(value) is int else value for name, value in values.items()}
        named = {
            name: weights.loras.get(value, value) if isinstance(value, str) else value for name, value in plain.items()
        }
        return digest(kind, links, sorted(named.items()))

    return of(workflow.inputs(workflow.output)["images"][0])
