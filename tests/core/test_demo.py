import pytest
from PIL import Image

from benchmarks.demo import masked_error, measure
from recatvton_core import TryOn
from recatvton_core.checkpoints.catalogue import DEMO_FILE
from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import UNSEEN, draw


@pytest.fixture(scope="module")
def demo():
    return TryOn("demo")


def test_it_has_learned_the_task_and_turbo_keeps_up(demo):
    paper, turbo = (measure(demo, 8, preset)[0] for preset in ("paper", "turbo"))
    assert paper < 10 and paper < measure(demo, 8, "turbo", wrong=True)[0] / 4
    assert turbo < 1.1 * paper
    assert DEMO_FILE.stat().st_size < 10_000_000


def test_the_demo_and_compare_commands(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    result, mask = (Image.open(tmp_path / f"{name}.png") for name in ("result", "mask"))
    assert masked_error(result, draw(UNSEEN, UNSEEN + 1).person, mask) < 12
    inputs = [f"--{name}={tmp_path / name}.png" for name in ("person", "garment", "mask")]
    assert main(["compare", *inputs, "--checkpoint", "demo", "--out", str(tmp_path / "presets.jpg")]) == 0
    assert "turbo: " in capsys.readouterr().out
    assert Image.open(tmp_path / "presets.jpg").width > Image.open(tmp_path / "comparison.png").width


@pytest.mark.parametrize("name", ["person.png", "comparison.png"])
def test_the_demo_does_not_overwrite_a_users_file(tmp_path, capsys, name):
    draw(1).person.save(tmp_path / name)
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "would be lost" in capsys.readouterr().err
