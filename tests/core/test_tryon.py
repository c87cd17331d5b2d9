import subprocess
import sys

import pytest
import torch
from diffusers import AutoencoderKL
from PIL import Image

from benchmarks import baseline
from recatvton_core import TryOnError
from recatvton_core.checkpoints.card import Card
from recatvton_core.cli.main import main
from recatvton_core.imaging.pixels import to_image, to_pixels
from recatvton_core.tensor_batches import in_batches
from recatvton_core.terms import Size
from support import pictures
from support.models import SMALL, small_oracle
from support.pictures import gap

QUICK = {"size": "48x64", "steps": 2, "progress": False}


def test_pixels_match_the_baseline_end_to_end(small, vae_path):
    inputs = pictures.photo(), pictures.garment(), pictures.mask()
    person, garment, mask = (to_pixels([image]) for image in inputs)
    vae = AutoencoderKL.from_pretrained(vae_path.parent)
    expected = baseline.try_on(small_oracle(), vae, person, mask, garment, steps=4, seed=5)
    found = small(*inputs, size="96x128", framing="whole", steps=4, seed=5, paste_back=False, progress=False)
    assert gap(found, to_image(expected[0])).max() <= 1


def test_batches_broadcast_pair_or_are_refused(small):
    people = [pictures.photo(seed=seed) for seed in range(3)]
    garments = [pictures.garment(colour=(80 * index, 0, 90)) for index in range(3)]
    mask = pictures.mask()
    shared, paired = small(people[2], garments, mask, **QUICK), small(people, garments, mask, batch_size=2, **QUICK)
    alone = small(people[2], garments[2], mask, **QUICK)
    assert len(shared) == len(paired) == 3
    assert gap(shared[2], alone).max() <= 1 and gap(paired[2], alone).max() <= 1
    with pytest.raises(TryOnError, match="person: 3, garment: 5"):
        small(people, garments + garments[:2], mask, **QUICK)


def test_a_bad_picture_late_in_a_list_wastes_no_sampling(small, monkeypatch):
    monkeypatch.setattr(small.generator, "sample", lambda *arguments: pytest.fail("began sampling"))
    with pytest.raises(TryOnError, match="absent.jpg"):
        small(pictures.photo(), [pictures.garment(), "absent.jpg"], pictures.mask(), batch_size=1, **QUICK)


def test_a_batch_that_the_allocator_refuses_is_halved():
    def work(rows):
        return torch.empty(1 if rows.stop - rows.start <= 2 else 1 << 48, dtype=torch.uint8)

    assert len(in_batches(8, 8, work)) == 4


def test_unsuitable_weights_warn(caplog):
    Card(categories=("upper",)).warn_if_unsuited(Size(384, 512), "upper")
    assert not caplog.text
    Card(categories=("upper",)).warn_if_unsuited(Size(768, 1024), "lower")
    assert "upper garments only" in caplog.text and "trained at 384x512" in caplog.text


def command(folder, *extra):
    person, garment, mask = map(str, pictures.save_trio(folder, (301, 203)))
    given = [] if "--garment" in extra else ["--garment", garment]
    return ["tryon", "--person", person, *given, "--mask", mask, "--checkpoint", str(SMALL), *extra]


def test_the_command_gives_what_the_api_does(small, tmp_path, capsys):
    out = tmp_path / "new" / "out.png"
    assert (
        main(
            command(
                tmp_path, "--out", str(out), "--size", "48x64", "--steps", "2", "--precision", "fp32", "--device", "cpu"
            )
        )
        == 0
    )
    assert "2/2" in capsys.readouterr().err
    assert gap(Image.open(out), small(*pictures.save_trio(tmp_path, (301, 203)), **QUICK)).max() == 0


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--size", "100x100"], "multiple of 8"),
        (["--out", "out.gif"], ".png"),
        (["--out", "person.png"], "one of the inputs"),
        (["--out", "person.png/out.png"], "not a folder"),
        (["--garment", "none.jpg"], "none.jpg"),
        (["--checkpoint", "VITON"], "VITON-HD-512"),
        (["--device", "abacus"], "abacus"),
        (["--seed", "-1"], "seed"),
        (["--steps", "0"], "steps"),
    ],
)
def test_mistakes_get_a_message_and_no_file(tmp_path, monkeypatch, capsys, extra, message):
    monkeypatch.chdir(tmp_path)
    assert main(command(tmp_path, "--out", "out.png", *extra)) == 1
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3


def test_help_imports_nothing_heavy():
    code = "import sys, recatvton_core.cli.main; print({'torch', 'numpy', 'PIL', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_no_global_flag_changes(small):
    def flags():
        cudnn = torch.backends.cudnn
        return torch.is_grad_enabled(), cudnn.benchmark, cudnn.allow_tf32, torch.get_float32_matmul_precision()

    before, random_state = flags(), torch.get_rng_state()
    small(pictures.photo(), pictures.garment(), pictures.mask(), **QUICK)
    assert flags() == before and torch.equal(torch.get_rng_state(), random_state)
