"""The shipped head on its real backbone, through Python and the commands."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from recatvton_core import Finder, TryOn, TryOnError
from recatvton_core.checkpoints.catalogue import DEMO_FILE, OWN_PARSER_FILE
from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import UNSEEN, draw, draw_parts, example
from recatvton_core.imaging.pairs import Framer
from recatvton_core.pairing.preparing import prepare_pairs
from recatvton_core.parsing.parts import Part
from recatvton_core.terms import Size
from support import pictures
from support.host import link
from support.pictures import gap, levels


@pytest.fixture(scope="module")
def finder():
    return Finder(device="cpu")


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def opaque(image):
    return np.asarray(image.getchannel("A")) >= 128


def test_the_head_is_small():
    assert OWN_PARSER_FILE.stat().st_size < 10_000_000


@pytest.mark.parametrize("change", [lambda photo: photo, ImageOps.grayscale], ids=["colour", "grey"])
def test_a_real_portrait(finder, change):
    mask = levels(finder.mask(change(Image.fromarray(data.astronaut())), "upper")) > 0
    assert mask[280:400, 60:280].mean() > 0.95  # the suit
    assert not mask[85:155, 200:250].any() and not mask[:120, 340:].any()  # the face, and the wall


@pytest.mark.parametrize("zoom", [1, 4])
def test_a_drawing_near_or_far(finder, zoom):
    person, parts = draw(UNSEEN).person.resize((384, 512)), np.asarray(draw_parts(UNSEEN).resize((384, 512), 0))
    scene = Image.new("RGB", (384 * zoom, 512 * zoom), person.getpixel((0, 0)))
    scene.paste(person, (0, 512 * (zoom - 1)))
    mask = levels(finder.mask(scene, "upper"))[-512:, :384] > 0
    assert mask[parts == Part.TOP].mean() > 0.99 and mask[parts == Part.FACE].mean() < 0.05


@pytest.mark.parametrize("size", [(480, 640), (3024, 4032)])
def test_a_garment_on_a_floor(finder, size):
    photo, cloth = pictures.on_floor(example(1).garment)
    found = finder.garment(photo.resize(size))
    assert found.category == "upper" and found.cut_out.size == size
    outline = opaque(found.cut_out.resize(photo.size))
    assert outline[cloth].mean() > 0.97 and iou(outline, cloth) > 0.9
    assert found.shown.getpixel((0, 0)) == (255, 255, 255)
    assert opaque(finder.garment(photo, cut_out=False).cut_out).all()


def test_a_product_photo_and_a_cut_out_are_shown_untouched(finder):
    for garment in (example(1).garment, pictures.cutout()):
        assert gap(finder.garment(garment).shown, garment).max() == 0


def test_the_category_says_which_worn_piece(finder):
    person, parts = draw(UNSEEN).person.resize((384, 512)), np.asarray(draw_parts(UNSEEN).resize((384, 512), 0))
    for category, part in (("upper", Part.TOP), ("lower", Part.BOTTOM)):
        assert iou(opaque(finder.garment(person, category).cut_out), parts == part) > 0.85


def test_with_no_garment_the_photo_stays_whole_and_the_category_is_asked_for(finder, caplog):
    found = finder.garment(Image.fromarray(data.gravel()))
    assert found.category is None and opaque(found.cut_out).all() and "whole photo" in caplog.text
    with pytest.raises(TryOnError, match="Give its category"):
        prepare_pairs([example(1).person], [None], [found.photo], None, Framer(Size(96, 128)), finder.parsers)


def test_a_file_that_is_no_head_is_refused():
    with pytest.raises(TryOnError, match="neither a head"):
        Finder(DEMO_FILE).mask(example(1).person, "upper")


@pytest.fixture
def files(tmp_path):
    for name, picture in example(1)._asdict().items():
        picture.save(tmp_path / f"{name}.png")
    Image.fromarray(data.brick()).save(tmp_path / "wall.png")
    return tmp_path


def tryon(folder, person, garment, *flags):
    paths = [f"--person={folder / person}.png", f"--garment={folder / garment}.png", f"--out={folder}/out.png"]
    return ["tryon", *paths, "--checkpoint=demo", "--preset=turbo", *flags]


def test_two_photos_are_enough_and_the_saved_inputs_are_the_models(files):
    assert main(tryon(files, "person", "garment", f"--save-inputs={files}/inputs")) == 0
    result, truth = Image.open(files / "out.png"), draw(UNSEEN + 2, UNSEEN + 3)
    region = levels(truth.mask) > 0
    assert gap(result, truth.person)[region].mean() < gap(example(1).person, truth.person)[region].mean() / 2
    saved = (files / "inputs" / f"{name}.png" for name in ("person", "garment", "mask"))
    assert gap(TryOn("demo")(*saved, framing="whole", preset="turbo"), result).max() == 0


def test_saved_inputs_never_replace_the_real_ones(files, capsys):
    assert main(tryon(files, "person", "garment", f"--save-inputs={files}")) == 1
    assert "would be lost" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("person", "garment", "mask", "message"),
    [
        ("garment", "person", None, "garment.png shows a garment by itself"),
        ("garment", "person", "mask.png", "swapped"),
        ("wall", "garment", None, "wall.png shows no person"),
    ],
)
def test_a_swapped_pair_and_an_empty_photo_are_refused_by_name(files, capsys, person, garment, mask, message):
    assert main(tryon(files, person, garment, *([f"--mask={files / mask}"] if mask else []))) == 1
    assert message in capsys.readouterr().err and not (files / "out.png").exists()


def test_an_own_mask_and_a_product_photo_need_no_parser(files, vae_path):
    link(files / "models/sd-vae-ft-mse" / vae_path.name, vae_path)
    offline = {"RECATVTON_MODELS": str(files / "models"), "HF_HUB_CACHE": str(files / "hub"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "recatvton_core", *tryon(files, "person", "garment", f"--mask={files}/mask.png")]
    subprocess.run(command, env=os.environ | offline, check=True)
    assert os.listdir(files / "models") == ["sd-vae-ft-mse"]


def test_folders_go_on_past_a_bad_picture(files, capsys):
    (files / "mask.png").write_text("<html>")
    assert main(["mask", f"--person={files}", "--category=upper", f"--out={files}/masks"]) == 1
    assert os.listdir(files / "masks") == ["person.png"] and "3 of 4 pictures failed" in capsys.readouterr().err

    assert main(["garment", str(files), f"--out={files}/cut", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [report[f"{name}.png"]["category"] for name in ("garment", "wall", "mask")] == ["upper", None, None]
    assert "web page" in report["mask.png"]["error"] and Image.open(files / "cut/garment.png").mode == "RGBA"


def test_a_folders_outputs_replace_neither_its_inputs_nor_each_other(files, capsys):
    assert main(["garment", str(files), f"--out={files}"]) == 1 and "would be lost" in capsys.readouterr().err
    example(2).garment.save(files / "Garment.jpg")
    assert main(["garment", str(files), f"--out={files}/cut"]) == 1 and "same file" in capsys.readouterr().err


def test_one_person_in_many_worn_garments_is_looked_at_once(finder, monkeypatch):
    parser, looks, (person, garment, mask) = finder.parsers.own(), [], example(1)
    worn, framer = [example(seed).person for seed in (2, 3)], Framer(Size(96, 128))
    with pytest.raises(TryOnError, match="swapped"):
        prepare_pairs([garment], [mask], worn, "upper", framer, finder.parsers)
    monkeypatch.setattr(parser, "require_no_lone_garment", lambda photo, name: looks.append(name))
    assert len(prepare_pairs([person], [mask], worn, "upper", framer, finder.parsers)) == 2 and len(looks) == 1
