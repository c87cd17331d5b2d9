"""What users stored with an earlier release still opens, and none of its work is done again."""

import shutil

import pytest
import torch

from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.cli.main import main as recatvton
from recatvton_train.cli.main import main as train
from support.models import ROOT, error
from support.shop import relayed, results


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/data/version-1", tmp_path / "moved"))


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


@pytest.mark.parametrize(
    ("out", "flags"),
    [("results", ["--checkpoint", "DressCode-512", "--size", "24x32"]), ("own-results", ["--workflow", "mine.json"])],
)
def test_a_batch_record(server, tmp_path, out, flags):
    with relayed(server) as relay:
        common = ["batch", "sheet.csv", "--out", out, "--server", relay.url, "--steps", "2", "--format", "jpeg"]
        assert recatvton([*common, *flags]) == 0
    assert relay.posted("/prompt") == []
    assert [row["status"] for row in results(tmp_path / "moved" / out)] == ["done", "done"]
