import pytest
from PIL import Image

from benchmarks.demo import masked_error, measure
from recatvton_core import TryOn
from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.catalogue import DEMO_FILE
from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import UNSEEN, draw
from recatvton_core.imaging.pairs import FramedPair
from support.models import error


@pytest.fixture(scope="module")
def demo():
    return TryOn("demo")


def test_it_has_learned_the_task_and_turbo_keeps_up(demo):
    paper, turbo = (measure(demo, 8, preset)[0] for preset in ("paper", "turbo"))
    assert paper < 10 and paper < measure(demo, 8, "turbo", wrong=True)[0] / 4
    assert turbo < 1.2 * paper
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


def test_turbo_is_nearer_to_the_converged_picture_than_dropping_guidance_for_more_steps():
    generator, figures = TryOn("demo", precision="fp32").generator, [draw(UNSEEN + number) for number in range(2)]
    condition = generator.encode_pairs([FramedPair(each.person, each.mask, each.garment) for each in figures])
    converged, turbo, half_guided = (
        generator.sample(condition, Card().sampling("turbo", **changes), [0, 1]) * condition.mask
        for changes in ({"steps": 30}, {}, {"steps": 10, "guided_share": 0.6})
    )
    assert error(turbo, converged) < 0.8 * error(half_guided, converged)
