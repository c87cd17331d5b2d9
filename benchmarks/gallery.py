"""A finished folder of many rows: the time to assess it, and to open and search its gallery in Chromium."""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from recatvton_core.batch.gallery import GALLERY, Gallery
from recatvton_core.batch.ledger import Ledger
from recatvton_core.batch.plan import plan_sheet
from recatvton_core.batch.preflight import ServerWeights
from recatvton_core.batch.record import Record, Take
from recatvton_core.batch.table import write_table
from recatvton_core.batch.workflow import Workflow

from .harness import report

_SEARCH = """async () => {
  const box = document.querySelector("#search"), start = performance.now();
  box.value = "petrol 77";
  box.dispatchEvent(new Event("input"));
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  return (performance.now() - start) / 1000;
}"""


def write_folder(folder: Path, rows: int) -> float:
    """Returns the seconds that a rerun takes to find that all is done, and to write its reports."""
    Image.new("RGB", (240, 320), "teal").save(picture := folder / "a.png")
    lines = (f"a.png,a.png,SKU-{row:06},{('petrol', 'sand')[row % 2]},Spring line\n" for row in range(rows))
    (folder / "sheet.csv").write_text("person,garment,name,colour,season\n" + "".join(lines))
    plan = plan_sheet(folder / "sheet.csv", ".png", "upper")
    with Record.open(folder / "out") as record:
        fingerprints = Ledger(plan, record, Workflow(), ServerWeights.unknown()).fingerprint
        for file in fingerprints:
            shutil.copy(picture, record.folder / file)
        record.put_takes({file: Take(each, picture.stat().st_size) for file, each in fingerprints.items()})
    start = time.perf_counter()
    with Record.open(folder / "out") as record:
        Gallery(ledger := Ledger(plan, record, Workflow(), ServerWeights.unknown())).write()
        write_table(ledger)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=10_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        assessing = write_folder(Path(scratch), rows)
        page = driver.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(Path(scratch, "out", GALLERY).as_uri())
        page.locator("figure").first.wait_for()
        seconds = {"assess": assessing, "open": time.perf_counter() - start, "first search": page.evaluate(_SEARCH)}
    report("Seconds", [{"rows": rows, **seconds}], None)


if __name__ == "__main__":
    main()
