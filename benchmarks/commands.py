"""Every command from start to exit, with the demo model, on small and on large inputs."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from recatvton_core.checkpoints.loading import CPU

from .harness import hardware, report, timed
from .photos import write_sheet

CASES = {"2 pairs of 0.8 MP": (2, (768, 1024)), "20 pairs of 12 MP": (20, (3024, 4032))}
PICTURES = "--person person-0.jpg --garment garment-0.jpg --mask mask-0.png --checkpoint demo"
TEST = "sheet.csv --checkpoint demo --preset turbo"
METRICS = "--metrics ssim,psnr,garment_error"
COMMANDS = {
    "recatvton_core": [
        f"tryon {PICTURES} --preset turbo --out result.png",
        f"compare {PICTURES} --out presets.png",
        "mask --person person-0.jpg --rough mask-0.png --category upper --out loose.png --preview check.jpg",
        "batch sheet.csv --dry-run --out results",
        "check sheet.csv",
        "inspect demo",
        "convert demo --out mine.safetensors",
        "download --list",
    ],
    "recatvton_train": [
        "prepare sheet.csv --size 96x128 --no-checks --out cache",
        "fit cache --init demo --batch 2 --steps 2 --validate-every 0 --out run",
        f"generate {TEST} --out test",
        f"score --real test/real --generated test/raw --masks test/masks {METRICS}",
        f"evaluate {TEST} {METRICS} --out report",
        "probe sheet.csv --checkpoint demo --out probe",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    rows: dict[str, dict[str, object]] = {}
    for case, (pairs, size) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_sheet(folder := Path(scratch, "pairs"), pairs, pairs, size)
            for module, commands in COMMANDS.items():
                for words in map(shlex.split, commands):
                    command = [sys.executable, "-m", module, *words]
                    seconds, _ = timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))
                    rows.setdefault(words[0], {"command": words[0]})[f"s, {case}"] = seconds
    report(hardware(CPU), list(rows.values()), options.json)


if __name__ == "__main__":
    main()
