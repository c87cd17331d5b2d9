from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from recatvton_core import TryOnError
from recatvton_core.cli.main import main
from recatvton_core.masking.making import mask_from_parts, mask_from_rough
from recatvton_core.masking.request import MaskRequest
from recatvton_core.parsing.label_maps import to_parts
from recatvton_core.parsing.parts import Part
from recatvton_core.parsing.schemes import LABELS, as_parts
from recatvton_core.terms import CATEGORIES, SCHEMES
from support import pictures
from support.figures import figure
from support.pictures import gap

CLOTHES = ("top", "pants")


def masked(labels, category, scheme="fashn", **fit):
    return np.asarray(mask_from_parts(as_parts(labels, scheme), MaskRequest(category, **fit))) > 0


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "pose", [{}, {"sleeves": 1}, {"trousers": 0.3}, {"crossed": True}, {"trousers": 0.3, "barefoot": True}], ids=str
)
@pytest.mark.parametrize(
    ("category", "changes", "stays"),
    [
        ("upper", "top arms neck", "pants legs"),
        ("lower", "pants legs", "top arms"),
        ("dress", "top arms neck pants legs", ""),
    ],
)
def test_what_changes_and_what_stays(scheme, pose, category, changes, stays):
    labels, regions = figure(scheme, **pose)
    mask = masked(labels, category, scheme)
    least_skin = 0.7 if scheme == "atr" else 0.85  # in atr the chin is an estimate
    for part in changes.split():
        assert regions[part].sum() < 20 or mask[regions[part]].mean() > (0.99 if part in CLOTHES else least_skin), part
    old = np.any([regions[part] for part in changes.split() if part in CLOTHES], axis=0)
    beyond_rim = ndimage.distance_transform_edt(~old) > 8
    for part in ["face", "hair", "feet", *stays.split()]:
        assert mask[regions[part] & beyond_rim].sum() <= 0.03 * regions[part].sum(), part
    if scheme == "fashn" or not pose.get("crossed"):
        assert mask[regions["hands"] & beyond_rim].sum() <= 0.15 * regions["hands"].sum()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_rim_is_left_where_the_labels_stop_short(scheme):
    labels, regions = figure(scheme, sleeves=1)
    true_garment = ndimage.binary_dilation(regions["top"]) & ~regions["face"]
    true_garment[270:274, 106:194] = True
    assert masked(labels, "upper", scheme)[true_garment].all()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_long_hair_stays(scheme):
    labels, _ = figure(scheme)
    labels.paste(2, (112, 60, 140, 200))
    assert not masked(labels, "upper", scheme)[70:190, 119:133].any()


@pytest.mark.parametrize("scheme", ["lip", "atr"])
def test_an_elbow_or_a_misread_sleeve_is_no_hand(scheme):
    labels, regions = figure(scheme, sleeves=1)
    labels.paste(0, mask=Image.fromarray(regions["hands"]))
    labels.paste(14, (72, 195, 96, 222))
    labels.paste(15, (198, 130, 218, 165))
    assert masked(labels, "upper", scheme)[np.isin(labels, (14, 15))].all()


def test_the_chest_is_covered_where_lip_gives_it_no_label():
    labels, _ = figure("lip")
    labels.paste(0, (120, 102, 180, 170))
    assert masked(labels, "upper", "lip")[104:170, 140:160].all()


def test_lips_label_10_is_a_jumpsuit_when_it_is_long():
    labels, regions = figure("lip")
    labels.paste(10, mask=Image.fromarray(regions["top"] | regions["pants"]))
    mask = masked(labels, "lower", "lip")
    assert mask[regions["pants"]].all() and not mask[:200].any()


@given(st.integers(0, 2**16), st.sampled_from(CATEGORIES), st.sampled_from(SCHEMES))
def test_stray_labels_change_nothing(seed, category, scheme):
    labels, _ = figure(scheme)
    flat = ndimage.maximum_filter(np.asarray(labels), 11) == ndimage.minimum_filter(np.asarray(labels), 11)
    chance, strayed = np.random.default_rng(seed), labels.copy()
    for row, column in chance.choice(np.argwhere(flat), 3):
        strayed.paste(int(chance.integers(18)), (column - 2, row - 2, column + 3, row + 3))
    assert np.array_equal(masked(strayed, category, scheme), masked(labels, category, scheme))


@pytest.mark.parametrize(("true", "named"), list(permutations(SCHEMES, 2)))
def test_a_label_map_of_another_scheme_is_refused(true, named):
    labels = figure(true)[0].crop((0, 0, 300, 400))
    to_parts(labels, true)
    with pytest.raises(TryOnError, match=f"look like {true}"):
        to_parts(labels, named)


def test_a_longer_top_gets_a_level_hem():
    labels, _ = figure()
    labels.paste(6, (102, 240, 150, 270))  # half tucked in
    mask = masked(labels, "upper", lengthen=2)
    assert len({np.flatnonzero(mask[:, column])[-1] for column in range(100, 200)}) == 1


def test_a_gown_gets_room_between_and_beside_the_legs():
    labels, _ = figure()
    lower, dress = masked(labels, "lower"), masked(labels, "dress")
    assert lower[500, 150] and dress[500, 150]
    assert dress[540].sum() > lower[540].sum() + 25


def test_a_worn_dress_is_divided_at_the_waist():
    labels, _ = figure(dress=True)
    upper, lower = masked(labels, "upper"), masked(labels, "lower")
    assert upper[180, 150] and not upper[380, 150] and lower[380, 150] and not lower[180, 150]


def test_a_dresss_long_sleeves_belong_to_its_top():
    labels, regions = figure(dress=True, sleeves=1)
    sleeves = regions["dress"] & (np.abs(np.arange(300) - 150) > 62)
    assert masked(labels, "upper")[sleeves].all()


def test_a_belt_does_not_make_a_dress_a_long_top():
    labels, _ = figure("atr", dress=True)
    labels.paste(8, (102, 215, 198, 245))
    assert not masked(labels, "upper", "atr")[380, 150]


def test_a_patch_of_top_on_the_trousers_is_trousers():
    labels, _ = figure()
    labels.paste(3, (112, 380, 138, 410))
    assert not masked(labels, "upper")[380:410].any()


def test_more_room_for_a_bigger_garment():
    labels, regions = figure()
    plain, wide, long = (masked(labels, "upper", **fit) for fit in ({}, {"widen": 0.5}, {"lengthen": 1.5}))
    assert wide[200].sum() > plain[200].sum() + 40
    assert long[340, 120] and not plain[340, 120] and not long[450, 120]
    assert not (wide | long)[regions["face"] | ndimage.binary_erosion(regions["hands"], iterations=3)].any()


@given(st.floats(0.4, 3), st.integers(0, 1500), st.integers(0, 700), st.sampled_from(CATEGORIES))
def test_margins_follow_the_body_and_not_the_photo(scale, left, top, category):
    labels, _ = figure()
    size = (round(300 * scale), round(600 * scale))
    scene = Image.new("L", (size[0] + 1500, size[1] + 700))
    scene.paste(labels.resize(size, Image.Resampling.NEAREST), (left, top))
    found = masked(scene, category)[top : top + size[1], left : left + size[0]]
    found, expected = np.asarray(Image.fromarray(found).resize(labels.size)), masked(labels, category)
    assert (found & expected).sum() / (found | expected).sum() > 0.93


@pytest.mark.parametrize("offset", [330, 185], ids=["apart", "touching"])
def test_two_people(offset, caplog):
    labels, regions = figure()
    scene = Image.new("L", (640, 600))
    smaller = labels.resize((240, 480), Image.Resampling.NEAREST)
    scene.paste(smaller, (offset, 100), smaller.point(lambda label: 255 * (label > 0)))
    scene.paste(labels, (0, 0), labels.point(lambda label: 255 * (label > 0)))
    first, second = masked(scene, "upper"), masked(scene, "upper", who=2)
    assert first[190, 150] and not first[250, offset + 120]
    assert second[250, offset + 120] and not second[190, 150]
    assert first[:, :300][regions["top"]].mean() > 0.97 and "2 people" in caplog.text
    with pytest.raises(TryOnError, match="shows 2"):
        masked(scene, "upper", who=3)


def test_a_printed_face_or_a_parted_one_is_not_a_second_person():
    labels, regions = figure()
    labels.paste(1, (155, 170, 190, 215))
    labels.paste(2, (147, 38, 153, 100))
    assert masked(labels, "upper")[regions["top"] & (np.asarray(labels) == 3)].all()


def test_specks_of_face_on_someone_turned_away_are_not_people():
    labels, regions = figure()
    labels = labels.point(lambda label: 2 if label == 1 else label)
    for x in (110, 180):
        labels.paste(1, (x, 280, x + 8, 288))
    assert masked(labels, "upper")[regions["top"]].all()


def test_a_rough_mask_is_loosened_and_spares_the_face():
    _, regions = figure()
    mask = (
        np.asarray(mask_from_rough(Image.fromarray(regions["top"]).convert("RGB"), (300, 600), MaskRequest("upper")))
        > 0
    )
    assert mask[regions["top"]].all() and mask.sum() > 1.25 * regions["top"].sum()
    assert not mask[regions["face"]].any() and mask[regions["pants"]].mean() < 0.03


def test_an_open_jacket_is_one_garment():
    rough = Image.new("L", (768, 1024))
    for box in ((200, 250, 350, 650), (410, 250, 555, 650)):
        rough.paste(255, box)
    assert np.asarray(mask_from_rough(rough, rough.size, MaskRequest("upper")))[260:640, 200:555].all()


def test_what_cannot_be_masked():
    labels, _ = figure("lip")
    for call, message in (
        (lambda: masked(Image.new("L", (300, 600)), "upper"), "no person"),
        (lambda: masked(labels.crop((0, 0, 300, 250)), "lower", "lip"), "nothing that a 'lower'"),
        (lambda: to_parts(labels, "atr"), "label 18, but atr ends at 17"),
        (lambda: to_parts(labels, "coco"), "lip, atr, fashn"),
        (lambda: to_parts(pictures.photo(), "lip"), "colours"),
    ):
        with pytest.raises(TryOnError, match=message):
            call()


@given(
    st.integers(0, 2**16), st.integers(1, 40), st.integers(1, 40), st.sampled_from(CATEGORIES), st.sampled_from(SCHEMES)
)
def test_any_label_map_gives_a_mask_off_the_face_or_a_message(seed, width, height, category, scheme):
    chance = np.random.default_rng(seed)
    coarse = chance.integers(0, len(LABELS[scheme].split()), (5, 4), np.uint8) * (
        chance.random((5, 4)) < chance.random()
    )
    labels = Image.fromarray(coarse).resize((width, height), Image.Resampling.NEAREST)
    try:
        mask, face = masked(labels, category, scheme), np.asarray(as_parts(labels, scheme)) == Part.FACE
        assert not (mask & face)[0].any()  # further down it may be a print
    except TryOnError as error:
        assert "shows" in str(error)


def test_the_command_reads_a_palettes_indices(tmp_path):
    labels, _ = figure("lip")
    coloured = labels.copy()
    coloured.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    coloured.save(tmp_path / "labels.png")
    assert (
        main(["mask", f"--labels={tmp_path}/labels.png", "--scheme=lip", "--category=upper", f"--out={tmp_path}/m.png"])
        == 0
    )
    assert np.array_equal(np.asarray(Image.open(tmp_path / "m.png")) > 0, masked(labels, "upper", "lip"))


def test_the_second_pass_of_an_outfit_keeps_the_top_and_the_face(small):
    labels, regions = figure()
    photo, results = pictures.photo(labels.size), []
    for category in ("upper", "lower"):
        mask = Image.fromarray(masked(labels, category))
        results.append(small([photo, *results][-1], pictures.garment(), mask, size="192x256", steps=1, progress=False))
    assert not gap(results[1], photo)[ndimage.binary_erosion(regions["face"], iterations=9)].any()
    assert (gap(results[1], results[0])[regions["top"]] == 0).mean() > 0.93  # all but the fade along the hem
    assert gap(results[1], results[0])[regions["pants"]].mean() > 10


def test_a_dress_that_is_cut_off_at_the_thighs_may_be_a_long_top():
    labels, regions = figure(dress=True)
    whole = masked(labels, "upper")
    waist = np.flatnonzero(whole[:, 150] & regions["dress"][:, 150])[-1]
    cropped = masked(labels.crop((0, 0, 300, int(waist) + 60)), "upper")
    assert cropped[waist + 30, 150] and not whole[waist + 30, 150]
