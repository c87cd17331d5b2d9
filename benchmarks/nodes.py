"""Each node of the try-on workflow on a running ComfyUI, by the server's clock, for photos of several sizes."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from recatvton_core.batch.connection import DEFAULT_SERVER
from recatvton_core.batch.server import Server
from recatvton_core.batch.workflow import Workflow
from recatvton_core.graph import node

from .batch import filled, seconds_of, submit_and_wait
from .harness import report
from .photos import parse_size, write_sheet


def time_nodes(url: str, job: Workflow) -> dict[str, float]:
    """One more node each time: the server has cached all those before it."""
    job.graph["stock"] = node("LoadImage", **job.inputs(job.person))
    job.graph["loose"] = node("ReCatMask", person=[job.person, 0], category="upper", rough_mask=["batch mask", 0])
    ends = ("ReCatSampler", "LatentSplit", "VAEDecode", "ReCatPasteBack", "SaveImage")
    order = ["stock", job.person, job.garment, "batch mask", "loose", job.only("ReCatLoader"), job.encoder]
    save = job.graph[job.output]
    seconds: dict[str, float] = {}
    for key in [*order, *map(job.only, ends)]:
        end = save if key == job.output else node("PreviewAny", source=[key, 0])
        entry = submit_and_wait(url, job.graph | {job.output: end})
        seconds.setdefault(job.graph[key]["class_type"], seconds_of(entry))  # of the two photos, the person's
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default=DEFAULT_SERVER)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--photos", nargs="+", default=["768x1024", "3024x4032", "6000x8000"])
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    url, workflow = Server(options.server).url, Workflow()
    workflow.override("ReCatLoader", checkpoint=options.checkpoint)
    rows: dict[str, dict[str, Any]] = {}
    for size in options.photos:
        with tempfile.TemporaryDirectory() as scratch:
            (row,) = write_sheet(Path(scratch, "pair"), 1, 1, parse_size(size))
            for kind, seconds in time_nodes(url, filled(url, workflow, row)).items():
                rows.setdefault(kind, {"node": kind})[f"s, {size}"] = seconds
    report(f"{options.checkpoint} on {options.server}", list(rows.values()), options.json)


if __name__ == "__main__":
    main()
