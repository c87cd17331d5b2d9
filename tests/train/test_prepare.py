import re
import shutil
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from recatvton_core import TryOnError
from recatvton_core.atomic import sole_user
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.demo.drawing import draw
from recatvton_core.imaging.pairs import Framer
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.masking.making import mask_from_parts
from recatvton_core.masking.request import MaskRequest
from recatvton_core.parsing.label_maps import to_parts
from recatvton_core.sheets import Faults
from recatvton_core.terms import Size
from recatvton_train.cli.main import main
from recatvton_train.data import preparing
from recatvton_train.data.cache import Cache
from recatvton_train.data.layouts import Selection, read_data_set
from recatvton_train.data.pairs import Pair
from recatvton_train.data.workers import in_parallel
from recatvton_train.fitting.batches import unpack
from support import datasets, pictures
from support.figures import figure, save_parser
from support.models import error
from support.shop import write_sheet

SIZE = Size(48, 64)


@pytest.fixture
def prepare(small, tmp_path):
    return lambda data, size=SIZE: preparing.prepare(
        Selection(str(data)), tmp_path / "cache", size, None, lambda: small.generator.vae
    )


def names(root, **selection):
    pairs = read_data_set(Selection(str(root), **selection), Faults()).pairs
    return [(pair.person.name, pair.garment.name, pair.category) for pair in pairs]


def test_viton_hds_shuffled_list_is_only_the_unpaired_test(tmp_path):
    datasets.viton_hd(tmp_path)
    assert names(tmp_path)[0] == ("00000_00.jpg", "00000_00.jpg", "upper")
    assert names(tmp_path, unpaired=True)[0] == ("00000_00.jpg", "00001_00.jpg", "upper")


def test_dresscode(tmp_path):
    datasets.dresscode(tmp_path)
    assert [category for *_, category in names(tmp_path)] == ["upper"] * 2 + ["lower"] * 2 + ["dress"] * 2
    assert names(tmp_path, split="test", category="dress")[0] == ("000004_0.jpg", "000004_1.jpg", "dress")
    assert names(tmp_path, split="test", category="dress", unpaired=True)[0][1] == "000005_1.jpg"


def test_a_sheet_is_encoded_as_inference_would(prepare, small, tmp_path):
    person, garment, mask = pictures.save_trio(tmp_path, (300, 200))
    (tmp_path / "pairs.csv").write_text("person,garment,mask,category\nperson.png,garment.png,mask.png,dress\n")
    prepare(tmp_path / "pairs.csv")
    with Cache.open(tmp_path / "cache") as cache:
        assert cache.contents().categories == ["dress"]
        _, cached = unpack(cache.read(cache.contents().keys, SIZE))
    images = small.inputs(person, garment, mask, size=SIZE)
    for found, expected in zip(cached, small.generator.encode(*(to_pixels([image]) for image in images)), strict=True):
        assert error(found, expected) < 1e-3


def test_every_bad_item_is_listed_before_any_work(tmp_path):
    root = datasets.viton_hd(tmp_path, 4)
    (root / "train/cloth/00000_00.jpg").unlink()
    (root / "train/image/00001_00.jpg").write_bytes((root / "train/image/00001_00.jpg").read_bytes()[:900])
    Image.new("RGB", (96, 128)).save(root / "train/agnostic-mask/00002_00_mask.png")
    with (root / "train_pairs.txt").open("a") as listing:
        listing.write("lonely.jpg\n")
    with pytest.raises(
        TryOnError, match=r"(?s)4 problem.*line 1.*00000_00.*line 2.*cut off.*line 3.*empty.*line 5.*lonely"
    ):
        preparing.prepare(Selection(str(root)), tmp_path / "cache", SIZE, None, lambda: pytest.fail("began encoding"))


def test_it_resumes_and_follows_edits(prepare, tmp_path, monkeypatch):
    root, add = datasets.viton_hd(tmp_path), Cache.add

    def add_then_die(*arguments):
        add(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Cache, "add", add_then_die)
        patch.setitem(preparing._COMMIT_PIXELS, "cpu", 1)
        prepare(root)
    with Cache.open(tmp_path / "cache") as cache, pytest.raises(TryOnError, match="did not finish"):
        cache.contents()
    assert prepare(root) == 2
    assert prepare(shutil.copytree(root, tmp_path / "moved")) == 0
    draw(99).garment.save(root / "train/cloth/00001_00.jpg")
    assert prepare(root) == 1
    with pytest.raises(TryOnError, match=r"48x64.*96x128"):
        prepare(root, Size(96, 128))


def test_another_sheet_replaces_the_first_and_says_so(prepare, tmp_path, caplog):
    pictures.save_trio(tmp_path)
    for garment in ("garment.png", "person.png"):
        (tmp_path / "pairs.csv").write_text(f"person,garment,mask\nperson.png,{garment},mask.png\n")
        prepare(tmp_path / "pairs.csv")
    assert caplog.text.count("no longer trains on 1 pair") == 1
    flags = ["--init", "demo", "--steps", "1", "--batch", "1", *datasets.QUIET]
    assert main(["fit", str(tmp_path / "cache"), "--out", str(tmp_path / "run"), *flags]) == 0
    assert "demo works at 96x128" in caplog.text
    assert open_checkpoint(tmp_path / "run").card.categories == ("upper",)  # no more than the demo knew


def test_worker_processes_keep_the_order():
    pairs = read_data_set(Selection("drawn", limit=300), Faults()).pairs
    assert list(in_parallel(Pair.fingerprint, pairs)) == [pair.fingerprint() for pair in pairs]


def test_the_drawn_splits_share_nothing():
    train, test = (read_data_set(Selection("drawn", split), Faults()).pairs for split in ("train", "test"))
    assert max(pair.person for pair in train) < min(pair.person for pair in test)
    assert torch.equal(to_pixels(draw(5)[:2]), to_pixels(draw(5, 5)[:2]))


@given(st.binary(max_size=200) | st.text("ab.\t \r\n/\0", max_size=60).map(str.encode))
def test_any_pair_list_gives_pairs_or_faults(tmp_path_factory, content):
    root = tmp_path_factory.getbasetemp() / "fuzzed-list"
    (root / "train/image").mkdir(parents=True, exist_ok=True)
    (root / "train_pairs.txt").write_bytes(content)
    lines = sum(bool(line.split()) for line in content.decode("utf-8-sig", "replace").splitlines())
    faults = Faults()
    try:
        pairs = read_data_set(Selection(str(root)), faults).pairs
    except TryOnError:
        pairs = []
    assert len(pairs) + len(faults.found) == lines
    assert all(pair.fingerprint() and "/" not in pair.name for pair in pairs)


@pytest.mark.parametrize("layout", ["viton-hd", "dresscode"])
def test_a_copy_without_masks_gets_them_from_its_label_maps(tmp_path, layout):
    scheme, root = (
        ("lip", datasets.viton_hd(tmp_path)) if layout == "viton-hd" else ("atr", datasets.dresscode(tmp_path))
    )
    labels = figure(scheme)[0].resize((384, 512), Image.Resampling.NEAREST)
    for masks in list(root.glob("*/agnostic*")):
        for path in masks.iterdir():
            name = f"image-parse-v3/{path.name[:8]}.png" if scheme == "lip" else f"label_maps/{path.name[:6]}_4.png"
            datasets.put(labels, masks.parent / name)
        shutil.rmtree(masks)
    for pair in read_data_set(Selection(str(root)), Faults()).pairs:
        expected = mask_from_parts(to_parts(labels, scheme), MaskRequest(pair.category))
        assert pictures.gap(pair.framed(Framer(Size(384, 512), "whole")).mask, expected).mean() < 0.5


def test_two_photos_are_enough_for_a_pair(small, tmp_path):
    drawing = draw(3)
    drawing.person.save(tmp_path / "person.png")
    pictures.on_floor(drawing.garment)[0].save(tmp_path / "floor.png")
    (tmp_path / "pairs.csv").write_text("person,garment\nperson.png,floor.png\n")
    arguments = (Selection(str(tmp_path / "pairs.csv")), tmp_path / "cache", SIZE, None, lambda: small.generator.vae)
    assert [preparing.prepare(*arguments) for _ in range(2)] == [1, 0]
    (mask,), (cut_out,) = ((tmp_path / "cache" / name).glob("*.png") for name in ("masks", "garments"))
    assert "-upper-" in mask.name and Image.open(cut_out).getpixel((0, 0)) == (255, 255, 255)


def test_own_photos_are_masked_by_a_chosen_parser(small, tmp_path):
    pictures.save_trio(tmp_path)
    save_parser(tmp_path / "parser", sees="top")
    arguments = (Selection(str(tmp_path / "pairs.csv")), tmp_path / "cache", SIZE, None, lambda: small.generator.vae)
    (tmp_path / "pairs.csv").write_text("person,garment,category,mask\nperson.png,garment.png,upper\nx,y,,z\n")
    with pytest.raises(TryOnError, match=r"(?s)line 2: it needs the parser.*line 3"):
        preparing.prepare(*arguments, parser=str(tmp_path / "absent"))
    (tmp_path / "pairs.csv").write_text("person,garment,category\nperson.png,garment.png,upper\n")
    assert preparing.prepare(*arguments, parser=str(tmp_path / "parser")) == 1
    assert len(list((tmp_path / "cache/masks").iterdir())) == 1


def drawn_sheet(folder, changes=(), count=4):
    rows = []
    for number in range(count):
        for role, picture in draw(number)._asdict().items():
            datasets.put(picture, folder / f"{role}{number}.png")
        rows.append({role: f"{role}{number}.png" for role in ("person", "garment", "mask")} | {"category": "upper"})
    for row, change in zip(rows, changes, strict=False):
        row.update(change)
    return write_sheet(folder, rows)


def test_what_is_no_pair_is_named_and_can_be_left_out(tmp_path, capsys):
    swapped, outline = {"person": "garment0.png", "garment": "person0.png"}, {"mask": "outline.png"}
    shape = Image.new("L", (96, 128))
    shape.paste(255, (10, 6, 86, 112))
    shape.save(tmp_path / "outline.png")
    sheet = drawn_sheet(tmp_path, [swapped, outline, {"garment": "garment3.png"}])
    command = ["prepare", str(sheet), "--size", "96x128", "--out", str(tmp_path / "cache")]
    assert main(command) == 1
    assert re.search(r"(?s)line 2: .*swapped.*line 3: .*covers the face", capsys.readouterr().err)
    for flags, count in ((["--skip-bad-rows"], 2), (["--skip-bad-rows", "--skip-flagged"], 1)):
        assert main([*command, *flags]) == 0
        with Cache.open(tmp_path / "cache") as cache:
            assert len(cache.contents().keys) == count
    assert re.search(r"Flagged:\n  line 4: .*another", (tmp_path / "cache/problems.txt").read_text("utf-8"))
    assert Image.open(tmp_path / "cache/contact-sheet.jpg").width > 700


def test_a_killed_or_doubled_prepare_cannot_be_trained_on(prepare, tmp_path, monkeypatch):
    prepare(drawn_sheet(tmp_path, count=1))
    with sole_user(tmp_path / "cache"), pytest.raises(TryOnError, match="Another run"):
        prepare(tmp_path / "sheet.csv")
    monkeypatch.setattr(Cache, "add", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        prepare(drawn_sheet(tmp_path, count=2))
    with Cache.open(tmp_path / "cache") as cache, pytest.raises(TryOnError, match="did not finish"):
        cache.contents()


@given(st.lists(st.integers(0, 4), min_size=2, max_size=30).filter(lambda worn: len(set(worn)) > 1))
def test_no_one_keeps_their_own_garment_in_the_unpaired_test(tmp_path_factory, worn):
    rows = [{"person": f"{row}.png", "garment": f"g{garment}.png"} for row, garment in enumerate(worn)]
    found = names(write_sheet(tmp_path_factory.getbasetemp(), rows), unpaired=True)
    assert len(found) == len(worn) and all(garment != f"g{worn[int(person[:-4])]}.png" for person, garment, _ in found)


def test_label_maps_stand_in_for_masks_and_the_pair_list_may_be_missing(tmp_path):
    root = datasets.viton_hd(tmp_path)
    (root / "train_pairs.txt").unlink()
    (root / "train/agnostic-mask/00001_00_mask.png").unlink()
    datasets.put(figure("lip")[0], root / "train/image-parse-v3/00001_00.png")
    assert [pair.scheme for pair in read_data_set(Selection(str(root)), Faults()).pairs] == [None, "lip", None]
    assert all(person != garment for person, garment, _ in names(root, unpaired=True))
    sheet = write_sheet(tmp_path, [{"person": "p.png", "garment": "g.png", "labels": "l.png"}])
    (pair,) = read_data_set(Selection(str(sheet), scheme="atr"), Faults()).pairs
    assert (pair.mask, pair.scheme) == (tmp_path / "l.png", "atr")


def test_a_category_by_flag_is_that_of_the_rows_that_name_none(tmp_path):
    rows = [{"person": f"{kind}.png", "garment": "g.png", "category": kind} for kind in ("upper", "lower")]
    sheet = write_sheet(tmp_path, [*rows, {"person": "none.png", "garment": "g.png"}])
    assert names(sheet, category="upper") == [("upper.png", "g.png", "upper"), ("none.png", "g.png", "upper")]
