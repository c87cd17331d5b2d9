import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from recatvton_core import Finder
from recatvton_core.checkpoints.store import Store
from recatvton_core.checkpoints.tensorfile import write_tensors
from recatvton_core.demo.drawing import draw, draw_parts
from recatvton_core.parsing.network import Backbone
from recatvton_core.parsing.parts import CLOTHES, OWN_PARTS, Part
from recatvton_train.parser.fitting import fit_head, partial_label_loss
from recatvton_train.parser.home import read_home_photos
from recatvton_train.parser.labels import FEET_OR_LEGS, UNKNOWN, Labelled


def test_the_loss_is_cross_entropy_over_the_parts_that_a_label_allows():
    logits = torch.randn(1, len(OWN_PARTS), 3, 3, generator=torch.Generator().manual_seed(0))

    def loss(label):
        return partial_label_loss(logits, torch.full((1, 3, 3), int(label)))

    torch.testing.assert_close(loss(Part.TOP), F.cross_entropy(logits, torch.full((1, 3, 3), int(Part.TOP))))
    either = logits.log_softmax(dim=1)[:, [Part.FEET, Part.LEGS]].logsumexp(dim=1)
    torch.testing.assert_close(loss(FEET_OR_LEGS), -either.mean())
    assert abs(loss(UNKNOWN)) < 1e-5


def test_no_sender_is_on_both_sides_and_every_fourth_is_on_neither(tmp_path):
    (tmp_path / "images").mkdir()
    for sender in range(32):
        (tmp_path / f"images/{sender}.jpg").touch()
    rows = "".join(f"{sender},{sender},Shirt\n" for sender in range(32))
    (tmp_path / "images.csv").write_text("image,sender_id,label\n" + rows)
    trained, held = ({int(item.photo.stem) for item in read_home_photos(tmp_path, tmp_path, out)} for out in (0, 1))
    assert held and not trained & held and trained | held == {sender for sender in range(32) if sender % 4}


def test_a_fitted_head_can_be_chosen_as_the_parser(tmp_path):
    items, (person, garment, _) = [], draw(0)
    cloth = np.asarray(garment).min(axis=2) < 240
    for scene in ("person", *CLOTHES, "other"):
        items.append(Labelled(tmp_path / f"{scene}.png", tmp_path / f"{scene}-labels.png", scene))
        (person if scene == "person" else garment).resize((384, 512)).save(items[-1].photo)
        labels = draw_parts(0) if scene == "person" else Image.fromarray(cloth * np.uint8(CLOTHES.get(scene, 0)))
        labels.save(items[-1].labels)
    head = fit_head(items, Backbone(Store().locate("dinov2-small")), steps=2)
    write_tensors(tmp_path / "head.safetensors", head.half().state_dict(), {})
    loaded = Finder(tmp_path / "head.safetensors", "cpu").parsers.for_people()
    assert torch.equal(loaded.head.coarse_parts.weight, head.coarse_parts.weight.to(loaded.backbone.model.dtype))
