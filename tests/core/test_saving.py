import os
import subprocess
import sys

from recatvton_core.atomic import replacing, sweep
from recatvton_core.cli.main import main
from support import pictures

KILLED_WHILE_SAVING = """
import os, sys, pathlib
from recatvton_core.atomic import replacing
with replacing(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    scratch.with_name(".tmpAbC123").write_text("a library's own")
    os._exit(9)
"""


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    (tmp_path / ".mine.partial").write_text("the user's")
    subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path / "state"])
    assert len(os.listdir(tmp_path)) > 1
    with replacing(tmp_path / "other") as scratch:
        scratch.write_text("whole")
        sweep(tmp_path)  # as another process might, at this moment
    assert sorted(os.listdir(tmp_path)) == [".mine.partial", "other"] and (tmp_path / "other").read_text() == "whole"


def test_a_preview_does_not_take_the_masks_place(tmp_path, capsys):
    person, _, rough = pictures.save_trio(tmp_path)
    outputs = [f"--out={tmp_path}/x.png", f"--preview={tmp_path}/sub/../x.png"]
    assert main(["mask", f"--person={person}", f"--rough={rough}", "--category=upper", *outputs]) == 1
    assert "would be lost" in capsys.readouterr().err
