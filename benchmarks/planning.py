"""Time and memory of `recatvton batch --dry-run`, for sheets of 5 people in many garments."""

import argparse
import io
import tempfile
from pathlib import Path
from typing import Any

from recatvton_core.batch.plan import plan_sheet
from recatvton_core.checkpoints.loading import CPU
from recatvton_core.demo.drawing import draw

from .harness import hardware, isolated, peak_gib, report, reset_peak, timed

PEOPLE = 5


def measure(rows: int) -> dict[str, Any]:
    person, garment, mask = (picture.resize((768, 1024)) for picture in draw(0))
    garment.save(jpeg := io.BytesIO(), "JPEG")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for index in range(PEOPLE):
            person.save(folder / f"p{index}.jpg")
            mask.save(folder / f"m{index}.png")
        for index in range(rows // PEOPLE):
            (folder / f"g{index}.jpg").write_bytes(jpeg.getvalue())
        lines = (f"p{row % PEOPLE}.jpg,g{row // PEOPLE}.jpg,m{row % PEOPLE}.png\n" for row in range(rows))
        (folder / "sheet.csv").write_text("person,garment,mask\n" + "".join(lines))
        reset_peak(CPU)
        before = peak_gib(CPU)
        seconds, items = timed(lambda: plan_sheet(folder / "sheet.csv", ".png", None).items)
        after = peak_gib(CPU)
    return {"rows": len(items), "s": seconds, "added MiB": 1024 * (after - before) if before and after else None}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[10_000, 100_000])
    report(hardware(CPU), [isolated(measure, rows) for rows in parser.parse_args().rows], None)
