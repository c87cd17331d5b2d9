"""What a run keeps and holds out, how it stops, and what it refuses to resume."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recatvton_train.cli.main import main
from recatvton_train.data.cache import Contents
from recatvton_train.data.holdout import split_off
from recatvton_train.fitting.run_folder import read_state
from support.datasets import QUIET, TINY, random_cache
from support.models import ROOT


@given(st.lists(st.sampled_from("abcdefgh"), min_size=12, max_size=40), st.integers(0, 2))
def test_no_garment_is_both_trained_on_and_held_out(garments, count):
    garments, keys = [*garments, *"xyz"], [str(row) for row in range(len(garments) + 3)]
    training, held = split_off(Contents("8x8", [], keys, keys, garments), count)
    assert len(held.keys) >= count and sorted(training.keys + held.keys) == sorted(keys)
    assert not {garments[int(key)] for key in training.keys} & {garments[int(key)] for key in held.keys}


def test_by_default_a_run_holds_out_validates_from_step_0_and_keeps_weights(tmp_path, capsys):
    cache, out = random_cache(tmp_path / "cache", count=40), tmp_path / "run"
    assert main(["fit", str(cache), "--out", str(out), *TINY, "--device", "cpu", "--batch", "4", "--epochs", "1"]) == 0
    settings, losses = (json.loads((out / name).read_bytes()) for name in ("settings.json", "validation.json"))
    assert (settings["hold_out"], settings["steps"], list(losses)) == (4, 9, ["0", "2", "4", "6", "8", "9"])
    assert sorted(path.stem for path in (out / "earlier").iterdir()) == ["step-000006", "step-000008", "step-000009"]
    best = min(list(losses)[1:], key=losses.get)
    assert (out / "best.safetensors").stat().st_size == (out / "earlier/step-000009.safetensors").stat().st_size
    assert losses[best] < losses["0"] and (out / "pictures/step-000000.png").exists()
    assert any(line.startswith("Validation loss: ") for line in capsys.readouterr().err.splitlines())


def test_a_half_zeroed_state_does_not_resume(tmp_path, capsys):
    command = [
        "fit",
        str(random_cache(tmp_path / "cache")),
        "--out",
        str(tmp_path / "run"),
        *TINY,
        *QUIET,
        "--batch",
        "2",
    ]
    assert main([*command, "--steps", "1"]) == 0
    state = (path := tmp_path / "run/state.safetensors").read_bytes()
    path.write_bytes(state[:-2000] + bytes(100) + state[-1900:])
    assert main([*command, "--steps", "2"]) == 1 and "is damaged" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
def test_several_processes_save_on_a_stop_and_exit_with_75(tmp_path):
    out, flags = tmp_path / "run", [*TINY, *QUIET, "--batch", "4", "--save-every", "9999", "--gpus", "2"]
    command = [sys.executable, "-m", "train", "fit", random_cache(tmp_path / "cache"), "--out", out, *flags]
    with subprocess.Popen(command, cwd=ROOT) as launcher:
        deadline = time.monotonic() + 120
        while launcher.poll() is None and not (out / "logs").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(1)
        launcher.send_signal(signal.SIGTERM)
        assert launcher.wait(120) == 75
    assert read_state(out).step > 0
