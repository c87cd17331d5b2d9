"""How records of format version 1 told what a picture was made with. Neither this nor its graph may ever change."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..checkpoints.catalogue import OWN_PARSER
from ..graph import node
from ..hashing import digest
from .preflight import ServerWeights
from .workflow import Workflow

_GRAPH = Path(__file__).with_name("version_1.json")
_FLAGS = {  # the inputs that the command could set
    "ReCatLoader": ("checkpoint",),
    "ReCatSampler": ("preset", "steps"),
    "GarmentConcatEncode": ("width", "height", "framing"),
    "ReCatMask": ("parser",),
}
_DEFAULTS_THEN = {("preset", "checkpoint"): "paper", ("parser", OWN_PARSER): "fashn-human-parser"}


def first_method(workflow: Workflow, weights: ServerWeights, first_loras: Mapping[str, str]) -> str:
    """The digest of the workflow and the weights, as version 1 would have made it."""
    then = workflow.copy()
    if workflow.is_shipped:
        then = Workflow(_GRAPH)
        for kind, names in _FLAGS.items():
            now = workflow.inputs(workflow.only(kind))
            then.override(kind, **{name: _DEFAULTS_THEN.get((name, now[name]), now[name]) for name in names})
    if workflow.inputs(workflow.encoder).get("cut_out") is False:  # which no run could ask for then
        then.keep_garments_whole()
    then.set_seed(0)
    for key in (then.person, then.garment):
        then.graph[key] = node("LoadImage")
    then.inputs(then.only("ReCatLoader")).pop("compile", None)
    replaced = [
        checksum for name, checksum in sorted(weights.loras.items()) if checksum != first_loras.get(name, checksum)
    ]
    return digest(json.dumps(then.graph, sort_keys=True), weights.release or weights.checksums[-1], *replaced)
