"""What users stored with an earlier release still opens, and none of its work is done again."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.tensorfile import write_tensors
from recatvton_core.cli.main import main as recatvton
from recatvton_train.cli.main import main as train
from support.models import ROOT, error
from support.shop import relayed, results


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/data/version-1", tmp_path / "moved"))
    shutil.copytree(ROOT / "tests/data/version-2", "2")


def weights(path):
    return torch.cat([value.flatten() for _, value in sorted(open_checkpoint(path).read().items())])


def test_a_checkpoint():
    checkpoint = open_checkpoint("run/model.safetensors")
    assert (checkpoint.card.recipe, str(checkpoint.card.size)) == ("recatvton", "24x32")
    assert checkpoint.load(torch.float32)(torch.ones(1, 9, 8, 3), torch.ones(1)).isfinite().all()


@pytest.mark.parametrize("run", ["run", "lora-run"])
def test_a_cache_and_a_training_state(run, capsys):
    assert train(["prepare", "sheet.csv", "--size", "24x32", "--out", "cache"]) == 0
    assert "0 of them new" in capsys.readouterr().err
    before = weights(f"{run}/model.safetensors")
    assert train(["fit", "cache", "--out", run, "--steps", "4", "--device", "cpu"]) == 0
    assert error(weights(f"{run}/model.safetensors") - before, weights(f"{run}-at-step-4.safetensors") - before) < 0.05


@pytest.mark.parametrize("run", ["run", "lora-run"])
def test_a_cache_that_was_never_prepared_again_and_a_zeroed_state(run, capsys):
    state = (path := Path(run, "state.safetensors")).read_bytes()
    command = ["fit", "cache", "--out", run, "--steps", "3", "--device", "cpu"]
    path.write_bytes(state[: -len(state) // 3] + bytes(-(-len(state) // 3)))
    assert train(command) == 1 and "is damaged" in capsys.readouterr().err
    path.write_bytes(state)
    assert train(command) == 0


def test_a_student_its_cache_and_its_state():
    assert open_checkpoint("2/student").card.distilled == ("euler", 4)
    before = weights("2/student")
    assert train(["distill", "2/cache", "--out", "2/student", "--steps", "4", "--device", "cpu"]) == 0
    assert error(weights("2/student") - before, weights("2/student-at-step-4.safetensors") - before) < 0.05


@pytest.mark.parametrize(
    "command",
    [
        "sheet.csv --out results --steps 2 --checkpoint DressCode-512 --size 24x32",
        "sheet.csv --out own-results --steps 2 --workflow mine.json",
        "clash.csv --out results-0.2.0 --checkpoint demo --preset turbo",
        "clash.csv --out lora-results-0.2.0 --workflow lora.json",
        "sheet.csv --out 2/results --checkpoint demo --steps 2",
        "sheet.csv --out 2/results --checkpoint demo --steps 1",
    ],
)
def test_a_batch_record(server, command):
    for _ in range(2):  # the second opens what the first has upgraded
        with relayed(server) as relay:
            assert recatvton(["batch", *command.split(), "--server", relay.url, "--format", "jpeg"]) == 0
        assert relay.posted("/prompt") == []
        assert [row["status"] for row in results(Path(command.split()[2]))] == ["done", "done"]


def test_a_field_from_a_later_release_is_passed_over_and_a_stale_switch_is_not_kept():
    checkpoint = open_checkpoint("run/model.safetensors")
    facts = json.loads(checkpoint.sources[0][0].metadata["recatvton"]) | {"inject": False, "author": "someone"}
    write_tensors(Path("later.safetensors"), checkpoint.read(), {"recatvton": json.dumps(facts)})
    assert not open_checkpoint("later.safetensors").card.switches.inject
    assert recatvton(["convert", "later.safetensors", "--recipe", "recatvton", "--out", "new.safetensors"]) == 0
    assert open_checkpoint("new.safetensors").card.switches.inject
