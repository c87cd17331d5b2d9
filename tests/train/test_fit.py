import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from recatvton_core.atomic import sole_user
from recatvton_core.checkpoints import tensorfile
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.method.switches import Switches
from recatvton_train.cli.main import main
from recatvton_train.fitting.presets import TABLE_3, TRAINING_PRESETS
from recatvton_train.fitting.run_folder import read_state
from recatvton_train.fitting.settings import Settings
from support.datasets import QUIET, TINY, random_cache
from support.models import ROOT, SMALL, error

RUN = [*TINY, *QUIET, "--batch", "4", "--learning-rate", "1e-3", "--ema", "0.9"]
MODULE = [sys.executable, "-m", "train"]


@pytest.fixture
def cache(tmp_path):
    return random_cache(tmp_path / "cache")


def fit(cache, out, *flags):
    return main(["fit", str(cache), "--out", str(out), *map(str, flags)])


def flat(path):
    return torch.cat([value.flatten().float() for _, value in sorted(load_file(path).items())])


def test_the_defaults_are_table_4():
    paper = Settings.from_values(TRAINING_PRESETS["vitonhd"])
    assert (paper.learning_rate_at(0), paper.learning_rate_at(15_999), paper.weight_decay, paper.beta2) == (
        1e-5,
        1e-5,
        1e-2,
        0.999,
    )
    assert (paper.batch, paper.steps, paper.clip, paper.dream, paper.dropout, paper.mode) == (
        128,
        16_000,
        1,
        10,
        0.1,
        "full",
    )
    assert [
        Settings.from_values(TRAINING_PRESETS[name]).steps for name in ("dresscode", "vitonhd-1024", "dresscode-1024")
    ] == [
        32_000,
        32_000,
        64_000,
    ]
    assert all(Settings.from_values(values) for values in TRAINING_PRESETS.values())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
def test_a_run_stopped_killed_and_resumed_equals_an_unbroken_one(cache, tmp_path):
    flags, out = [*RUN, "--steps", "60", "--decay", "cosine", "--save-every", "7"], tmp_path / "broken"
    assert fit(cache, tmp_path / "whole", *flags) == 0
    reached = 0
    for stop, code in ((signal.SIGTERM, 75), (signal.SIGKILL, -9)):
        process = subprocess.Popen([*MODULE, "fit", cache, "--out", out, *flags], cwd=ROOT)
        while process.poll() is None and not ((out / "state.safetensors").exists() and read_state(out).step > reached):
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait() == code
        reached = read_state(out).step
    assert reached < 60
    (out / "settings.json").unlink()
    assert fit(cache, out, "--device", "cpu") == 0  # its settings are its own
    for name in ("model.safetensors", "state.safetensors"):
        assert torch.equal(flat(out / name), flat(tmp_path / "whole" / name))


def test_two_processes_accumulation_and_checkpointing_change_nothing(cache, tmp_path):
    flags = ["--init", str(SMALL), *QUIET, "--batch", "8", "--steps", "4"]
    fit(cache, tmp_path / "one", *flags)
    fit(cache, tmp_path / "split", *flags, "--micro-batch", 3, "--gradient-checkpointing")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    subprocess.run(
        [*launch, *MODULE[1:], "fit", cache, "--out", tmp_path / "two", *flags, "--micro-batch", "2"],
        cwd=ROOT,
        check=True,
    )
    start = torch.cat([value.flatten() for _, value in sorted(open_checkpoint(SMALL).read().items())])
    one, split, two = (flat(tmp_path / name / "model.safetensors") - start for name in ("one", "split", "two"))
    assert error(split, one) < 1e-2 and error(two, one) < 1e-2  # of the update itself, not of the weights


@pytest.mark.parametrize(("mode", "learns"), [("attention", ("attn1",)), ("lora", ("attn1", ".ff."))])
def test_modes_change_only_their_weights_and_resume(cache, tmp_path, mode, learns):
    flags = ["--init", SMALL, *QUIET, "--batch", 2, "--mode", mode, "--lora-rank", 2, "--learning-rate", 1e-2]
    for out, steps in (("run", 1), ("run", 3), ("whole", 3)):
        assert fit(cache, tmp_path / out, *flags, "--steps", steps) == 0
    before, after = open_checkpoint(SMALL).read(), open_checkpoint(tmp_path / "run").read()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all(any(part in name for part in learns) for name in changed)
    assert torch.equal(flat(tmp_path / "run/model.safetensors"), flat(tmp_path / "whole/model.safetensors"))


@pytest.mark.parametrize("row", TABLE_3)
def test_each_row_of_table_3_records_how_to_sample_it(cache, tmp_path, row):
    (tmp_path / "row.json").write_text(json.dumps(TABLE_3[row]))
    assert fit(cache, tmp_path / "run", *RUN, "--steps", 1, "--config", tmp_path / "row.json") == 0
    card = open_checkpoint(tmp_path / "run").card
    assert card.switches == Switches(TABLE_3[row]["inject"], TABLE_3[row]["garment_free"])
    assert (str(card.size), card.categories) == ("24x32", ("upper",))


def test_flags_override_the_file_and_the_file_the_preset(cache, tmp_path):
    (tmp_path / "my.toml").write_text('steps = 2\nbatch = 6\nsize = "24x32"\nwidths = [16, 16]\nvalidate_every = 2\n')
    assert (
        fit(
            cache,
            tmp_path / "run",
            "--preset",
            "demo",
            "--config",
            tmp_path / "my.toml",
            "--batch",
            2,
            "--device",
            "cpu",
        )
        == 0
    )
    saved = json.loads((tmp_path / "run/settings.json").read_text())
    assert (saved["steps"], saved["batch"], saved["decay"]) == (2, 2, "cosine")
    assert (tmp_path / "run/pictures/step-000002.png").is_file()
    assert [event.step for event in EventAccumulator(str(tmp_path / "run/logs")).Reload().Scalars("loss")] == [1, 2]


def test_a_resumed_run_says_what_changed_and_keeps_its_record_true(cache, tmp_path, capsys):
    assert fit(cache, tmp_path / "run", *RUN, "--steps", 1) == 0
    assert fit(cache, tmp_path / "run", "--steps", 3, "--learning-rate", 0.5e-3, "--device", "cpu") == 0
    assert "learning_rate was 0.001 and is now 0.0005" in capsys.readouterr().err
    assert fit(cache, tmp_path / "run", *RUN, "--steps", 1) == 0
    saved = json.loads((tmp_path / "run/settings.json").read_text())
    assert (saved["steps"], saved["learning_rate"]) == (3, 0.5e-3)


def test_accelerates_own_config_changes_nothing_or_is_refused(cache, tmp_path, monkeypatch, capsys):
    assert fit(cache, tmp_path / "plain", *RUN, "--steps", 2) == 0
    monkeypatch.setenv("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "64")
    assert fit(cache, tmp_path / "configured", *RUN, "--steps", 2) == 0
    assert torch.equal(*(flat(tmp_path / name / "state.safetensors") for name in ("plain", "configured")))
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    assert fit(cache, tmp_path / "sharded", *RUN) == 1 and "FSDP" in capsys.readouterr().err


def test_the_last_good_state_survives(cache, tmp_path, capsys, monkeypatch):
    out = tmp_path / "run"
    fit(cache, out, *RUN, "--steps", 2)
    good = [(out / name).read_bytes() for name in ("state.safetensors", "model.safetensors")]

    def refused(data, message, *flags):
        assert fit(data, out, "--steps", 4, "--device", "cpu", *flags) == 1
        assert message in capsys.readouterr().err
        assert [(out / name).read_bytes() for name in ("state.safetensors", "model.safetensors")] == good

    refused(random_cache(tmp_path / "nan", fill=torch.nan), "diverged at step 3", "--save-every", 1)
    refused(random_cache(tmp_path / "other", count=7), "10 pairs, and the 7")
    refused(cache, "batch was 4 and is now 8", "--batch", 8)
    with sole_user(out):
        refused(cache, "Another run")

    def fill_the_disk(tensors, path, metadata):
        path.write_bytes(b"half")
        raise SafetensorError("No space left on device")

    monkeypatch.setattr(tensorfile, "save_file", fill_the_disk)
    refused(cache, "No space")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stpes = 1", "stpes"),
        ('steps = "many"', "steps is 'many'. Input should be a valid integer"),
        ("dropout = 2", "less than or equal to 1"),
        ("learning_rate = nan", "learning_rate is nan"),
        ("batch = true", "valid integer"),
        ('mode = "all"', "'attention' or 'lora'"),
        ("widths = 8", "widths is 8"),
        ("=", "TOML"),
    ],
)
def test_bad_settings_are_named(cache, tmp_path, capsys, text, message):
    (tmp_path / "my.toml").write_text(text)
    assert fit(cache, tmp_path / "run", "--config", tmp_path / "my.toml") == 1
    assert message in capsys.readouterr().err


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_resumes_and_follows_fp32(cache, tmp_path, precision):
    flags = ["--init", SMALL, "--validate-every", 0, "--batch", 4, "--gradient-checkpointing"]
    for steps in (3, 6):
        assert fit(cache, tmp_path / "half", *flags, "--precision", precision, "--steps", steps) == 0
    subprocess.run(
        [*MODULE, "fit", cache, "--out", tmp_path / "full", *map(str, flags), "--precision", "fp32", "--steps", "6"],
        cwd=ROOT,
        check=True,
    )
    half, full = (
        [event.value for event in EventAccumulator(str(tmp_path / name / "logs")).Reload().Scalars("loss")]
        for name in ("half", "full")
    )
    assert half == pytest.approx(full, rel=0.03)
