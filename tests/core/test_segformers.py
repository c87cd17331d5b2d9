import numpy as np
import pytest
import torch
from PIL import Image

from recatvton_core import TryOn, TryOnError
from recatvton_core.cli.main import main
from recatvton_core.parsing.schemes import as_parts
from recatvton_core.parsing.segformer import Segformer
from support import pictures
from support.figures import save_parser
from support.pictures import gap


@pytest.mark.parametrize("size", [(768, 1024), (500, 700), (3024, 4032), (300, 400)])
def test_fashns_documented_preprocessing(tmp_path, size):
    cv2 = pytest.importorskip("cv2")
    save_parser(tmp_path)
    grain = np.random.default_rng(0).integers(-25, 26, (size[1], size[0], 1), np.int16)
    photo = (pictures.levels(pictures.photo(size)) + grain).clip(0, 255).astype(np.uint8)
    ours = Segformer(tmp_path).inputs(Image.fromarray(photo))[0].permute(1, 2, 0).numpy()
    levels = 255 * (ours * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406))
    assert np.abs(levels - cv2.resize(photo, (384, 576), interpolation=cv2.INTER_AREA)).mean() < 1


@torch.no_grad()
def test_the_clothes_parsers_documented_use(tmp_path):
    from transformers import SegformerImageProcessor

    network, photo = save_parser(tmp_path, "atr"), pictures.photo((300, 400))
    logits = network(**SegformerImageProcessor.from_pretrained(tmp_path)(images=photo, return_tensors="pt")).logits
    labels = torch.nn.functional.interpolate(logits, (400, 300), mode="bilinear")[0].argmax(0).byte().numpy()
    assert len(np.unique(labels)) > 2
    assert (gap(Segformer(tmp_path).parts(photo), as_parts(Image.fromarray(labels), "atr")) == 0).mean() > 0.99


def test_a_parser_with_unknown_labels_is_refused(tmp_path):
    save_parser(tmp_path, "wall sky floor")
    with pytest.raises(TryOnError, match=r"wall, sky, floor.*lip, atr, fashn"):
        Segformer(tmp_path)


def test_tryon_with_a_segformer(tmp_path, capsys):
    person, garment, _ = pictures.save_trio(tmp_path)
    command = ["tryon", f"--person={person}", f"--garment={garment}", f"--out={tmp_path}/out.png", "--checkpoint=demo"]
    command += ["--category=upper", f"--parser={tmp_path}/parser", "--steps=2"]
    save_parser(tmp_path / "parser", sees="background")
    assert main(command) == 1 and "no person" in capsys.readouterr().err
    save_parser(tmp_path / "parser", sees="top")
    assert main(command) == 0
    expected = TryOn("demo", parser=tmp_path / "parser")(person, garment, category="upper", steps=2)
    assert gap(Image.open(tmp_path / "out.png"), expected).max() == 0
