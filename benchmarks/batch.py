"""`recatvton batch` on a running ComfyUI, beside its sampler and VAE alone and a submit-and-wait client."""

import argparse
import io
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import requests
from PIL import Image

from recatvton_core.batch.connection import DEFAULT_SERVER
from recatvton_core.batch.mask_wiring import use_mask
from recatvton_core.batch.plan import plan_sheet
from recatvton_core.batch.preflight import batch_size, check_servers
from recatvton_core.batch.run import Options, run_batch
from recatvton_core.batch.server import Server
from recatvton_core.batch.workflow import Workflow
from recatvton_core.graph import Graph, node
from recatvton_core.sheets import Row
from recatvton_core.terms import Size

from .harness import report
from .photos import parse_size, write_sheet


def submit_and_wait(url: str, graph: Graph) -> dict[str, Any]:
    reply = requests.post(f"{url}/prompt", json={"prompt": graph}).json()
    while not (history := requests.get(f"{url}/history/{reply['prompt_id']}").json()):
        time.sleep(0.05)
    (entry,) = history.values()
    if entry["status"]["status_str"] != "success":
        raise RuntimeError(json.dumps(entry["status"]["messages"][-1])[:2000])
    return entry


def seconds_of(entry: dict[str, Any]) -> float:
    times = {kind: details["timestamp"] for kind, details in entry["status"]["messages"]}
    return (times["execution_success"] - times["execution_start"]) / 1000


def filled(url: str, workflow: Workflow, row: Row) -> Workflow:
    def upload(path: Path) -> str:
        files = {"image": (f"{path.parents[1].name}-{path.name}", path.read_bytes())}
        return (
            "recatvton/"
            + requests.post(f"{url}/upload/image", files=files, data={"subfolder": "recatvton"}).json()["name"]
        )

    job = workflow.copy()
    job.inputs(job.person)["image"], job.inputs(job.garment)["image"] = upload(row.person), upload(row.garment)
    use_mask(job, upload(Path(str(row.mask))))
    return job


def naive(url: str, workflow: Workflow, rows: list[Row]) -> None:
    for row in rows:
        job = filled(url, workflow, row)
        (image,) = submit_and_wait(url, job.needed_for(job.output))["outputs"][workflow.output]["images"]
        Image.open(io.BytesIO(content := requests.get(f"{url}/view", params=image).content)).verify()
        row.garment.with_suffix(".png").write_bytes(content)


def ceiling(url: str, workflow: Workflow, row: Row, size: Size, batch: int, new_people: bool) -> float:
    """Seconds per picture, by the server's clock, of jobs that only encode what is new, sample and decode."""
    job = filled(url, workflow, row)
    encoder, split, decode = job.encoder, job.only("LatentSplit"), job.only("VAEDecode")
    job.graph |= {
        "repeat": node("RepeatLatentBatch", samples=[encoder, 2], amount=batch),
        "blank": node("EmptyImage", width=size.width, height=size.height, batch_size=batch),
        "encode": node("VAEEncode", pixels=["blank", 0], vae=job.inputs(decode)["vae"]),
        "join": node("LatentComposite", samples_to=["encode", 0], samples_from=[split, 0], x=0, y=0, feather=0),
        "dot": node("ImageCrop", image=[decode, 0], width=1, height=1, x=0, y=0),
        job.output: node("PreviewImage", images=["dot", 0]),
    }
    job.override("ReCatSampler", latent=["repeat", 0])
    job.inputs(decode)["samples"] = ["join", 0]
    if new_people:
        job.graph |= {
            "person": node("ImageInvert", image=["blank", 0]),
            "encode person": node("VAEEncode", pixels=["person", 0], vae=job.inputs(decode)["vae"]),
            "join person": node("LatentComposite", **job.inputs("join") | {"samples_to": ["encode person", 0]}),
        }
        job.inputs("join")["samples_from"] = ["join person", 0]
    seconds = []
    for seed in np.random.default_rng().integers(2**24, size=8).tolist():
        job.set_seed(seed)
        job.inputs("blank")["color"] = seed
        seconds.append(seconds_of(submit_and_wait(url, job.needed_for(job.output))) / batch)
    return statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default=DEFAULT_SERVER)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--no-checks", dest="checks", action="store_false")
    parser.add_argument("--batch", type=int, help="rows per job (default: the runner's)")
    parser.add_argument("--rows", type=int, default=64, help="the naive client gets a quarter as many")
    parser.add_argument("--people", type=int, default=1, help="how many the rows are divided among")
    parser.add_argument("--photos", default="1536x2048", help="the size of the input pictures")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    server, workflow = Server(options.server), Workflow()
    workflow.override("ReCatLoader", checkpoint=options.checkpoint)
    workflow.override("ReCatSampler", preset=options.preset)
    size = check_servers([server], workflow).card.size
    batch = options.batch or batch_size(server, size)

    with tempfile.TemporaryDirectory() as scratch:
        photos = parse_size(options.photos)
        theirs = write_sheet(Path(scratch, "naive"), options.rows // 4, max(1, options.people // 4), photos)
        write_sheet(Path(scratch, "ours"), options.rows, options.people, photos)
        seconds = {
            f"sampler and VAE alone, batch {n}": ceiling(
                server.url, workflow, theirs[0], size, n, options.people >= options.rows
            )
            for n in sorted({1, batch})
        }
        start = time.perf_counter()
        ours = plan_sheet(Path(scratch, "ours", "sheet.csv"), ".png", None)
        run_batch(ours, Path(scratch, "out"), workflow, Options([server.url], options.checks, batch=batch))
        middle = time.perf_counter()
        naive(server.url, workflow, theirs)
        seconds["recatvton batch"] = (middle - start) / options.rows
        seconds["submit and wait"] = (time.perf_counter() - middle) / (options.rows // 4)
    best = min(value for what, value in seconds.items() if what.startswith("sampler"))
    rows = [
        {"what": what, "s per picture": value, "share of the ceiling": best / value} for what, value in seconds.items()
    ]
    device = server.get("/system_stats")["devices"][0]["name"]
    report(
        f"{device}: {options.checkpoint} at {size}, {options.preset}, photos of {options.photos}", rows, options.json
    )


if __name__ == "__main__":
    main()
