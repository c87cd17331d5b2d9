"""Where a row's mask, or the automatic one, goes in a user's own workflow."""

from typing import Any

from ..graph import is_link, node
from .workflow import Workflow, loads_picture


def use_mask(job: Workflow, upload: str) -> None:
    """Put a row's own mask in the place of the workflow's, so that it goes through whatever nodes that one did."""
    sources = _loaded_masks(job) or [[key, 0] for key in _before_mask(job, "ReCatMask")]
    _stand_in(job, sources, node("LoadImageMask", image=upload, channel="red"))


def use_automatic_mask(job: Workflow, category: str | None) -> None:
    """Have the mask found in the photo.

    The workflow's own way stays, but a painted or loaded mask is another photo's.
    """
    for inputs in map(job.inputs, _before_mask(job, "ReCatMask")):
        if inputs.get("rough_mask") in _loaded_masks(job):
            del inputs["rough_mask"]
    if not (loaded := _loaded_masks(job)) and job.person in _before_mask(job):
        return
    _stand_in(job, loaded, node("ReCatMask", person=[job.person, 0], category=category))
    if category is None:
        job.graph["batch garment"] = node("ReCatGarment", garment=[job.garment, 0], category="auto", cut_out=False)
        job.inputs("batch mask")["category"] = ["batch garment", 1]


def _before_mask(job: Workflow, class_type: str | None = None) -> list[str]:
    """The nodes, or those of one type, that the encoder's mask comes from."""
    link: Any = job.inputs(job.encoder).get("mask")
    source = job.needed_for(link[0]) if is_link(link) else {}
    return [key for key, each in source.items() if class_type in (None, each["class_type"])]


def _loaded_masks(job: Workflow) -> list[list[Any]]:
    """The outputs through which a painted mask or a mask's file reaches the encoder."""
    before = _before_mask(job)
    links = [job.inputs(job.encoder).get("mask"), *(each for key in before for each in job.inputs(key).values())]
    files = {key for key in before if loads_picture(job.graph[key])} - {job.person, job.garment}
    from_files = [[key, 0] for key in _before_mask(job, "ImageToMask") if job.inputs(key)["image"][0] in files]
    from_files += [[key, 0 if job.graph[key]["class_type"] == "LoadImageMask" else 1] for key in files]
    return [output for output in ([job.person, 1], *from_files) if output in links]


def _stand_in(job: Workflow, outputs: list[list[Any]], mask: dict[str, Any]) -> None:
    """Put the node `mask` in the place of those outputs and of the person's own MASK.

    With none, it feeds the encoder.
    """
    for each in job.graph.values():
        replaced = [name for name, value in each["inputs"].items() if value in ([job.person, 1], *outputs)]
        each["inputs"].update({name: ["batch mask", 0] for name in replaced})
    job.graph["batch mask"] = mask
    if not outputs:
        job.inputs(job.encoder)["mask"] = ["batch mask", 0]
