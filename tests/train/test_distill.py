import shutil

import pytest
import torch
from safetensors.torch import load_file

from recatvton_core.checkpoints.card import Distilled
from recatvton_core.checkpoints.catalogue import DEMO_FILE
from recatvton_core.checkpoints.loading import CPU, open_checkpoint
from recatvton_core.method.canvas import Condition
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import Sampling
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.engine import Engine
from recatvton_core.speed.reuse_check import PROBE
from recatvton_core.standalone.sampling import denoise
from recatvton_train.cli.main import main
from recatvton_train.fitting.distillation import Distillation
from recatvton_train.fitting.objective import Batch
from support.datasets import QUIET, random_cache
from support.models import SMALL

STUDENT, TEACHER = Distilled("euler", 4).sampling, Sampling("dpmpp", 6, aligned=True, reuse="off")
CONDITION = Condition(**load_file(PROBE)).to(CPU)


def engine_of(unet):
    engine = Engine(unet)
    engine.prepare(Setup(CPU, torch.float32))
    return engine


def test_the_last_lessons_loss_is_the_distance_between_the_two_samplers_pictures():
    """So the lessons show the student just what sampling will, and aim at the teacher's own picture."""
    engine, ones = engine_of(open_checkpoint("demo").load(torch.float32)), torch.ones(1)
    batch = Batch(None, CONDITION, Noise([5], CONDITION).start, ones, None, ones)
    with torch.no_grad():
        last = Distillation(engine, TEACHER, STUDENT).lessons(engine, batch)[-1](engine)
    student, teacher = (denoise(engine, CONDITION, sampling, [5]) for sampling in (STUDENT, TEACHER))
    assert float(last) == pytest.approx(float((student - teacher).square().mean().sqrt()), rel=1e-3)


@pytest.mark.parametrize("mode", ["full", "lora"])
def test_a_student_resumes_and_carries_its_sampling(tmp_path, mode, capsys):
    cache, teacher = random_cache(tmp_path / "cache"), shutil.copytree(SMALL, tmp_path / "teacher")

    def distill(out, steps):
        flags = ["--mode", mode, "--batch", "2", "--teacher-steps", "2", "--decay", "constant", "--steps", str(steps)]
        return main(["distill", str(cache), "--teacher", str(teacher), "--out", str(tmp_path / out), *QUIET, *flags])

    assert [distill(*each) for each in (("run", 1), ("run", 2), ("whole", 2))] == [0, 0, 0]
    resumed, whole = (open_checkpoint(tmp_path / name) for name in ("run", "whole"))
    assert resumed.card.sampling() == STUDENT
    assert all(map(torch.equal, resumed.read().values(), whole.read().values()))
    if mode == "lora":
        merged = open_checkpoint(teacher).with_loras([tmp_path / "run/lora.safetensors"])
        assert merged.card.sampling() == STUDENT
        assert all(
            torch.allclose(value, resumed.read()[name], atol=1e-6) for name, value in list(merged.read().items())[::25]
        )
    shutil.copy(DEMO_FILE, teacher / "diffusion_pytorch_model.safetensors")
    assert distill("run", 3) == 1 and "teacher" in capsys.readouterr().err
