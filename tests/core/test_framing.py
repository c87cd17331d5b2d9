import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

from recatvton_core import TryOnError
from recatvton_core.imaging.files import read_image
from recatvton_core.imaging.framing import frame_person
from recatvton_core.imaging.garment import frame_garment
from recatvton_core.imaging.paste import paste_back
from recatvton_core.terms import Size
from support import pictures
from support.pictures import gap, levels

SIZE = Size(96, 128)
HALF_BODY = (0.17, 0.23, 0.83, 0.82)  # the mask of a top in a head-to-thigh catalogue photo


@st.composite
def scenes(draw):
    size = (draw(st.integers(120, 900)), draw(st.integers(120, 900)))
    width, height = draw(st.floats(0.1, 1)), draw(st.floats(0.1, 1))
    left, top = draw(st.floats(0, 1)) * (1 - width), draw(st.floats(0, 1)) * (1 - height)
    model = Size(8 * draw(st.integers(10, 30)), 8 * draw(st.integers(10, 30)))
    return pictures.photo(size), pictures.mask(size, (left, top, left + width, top + height)), model


@given(scenes())
def test_the_window_holds_the_mask_unstretched(scene):
    photo, mask, size = scene
    framed = frame_person(photo, mask, size)
    window, (left, top, right, bottom) = framed.window, mask.getbbox()
    assert framed.person.size == framed.mask.size == size
    assert window.left <= left and window.top <= top and window.right >= right and window.bottom >= bottom
    assert abs(window.size[0] - window.size[1] * size.width / size.height) <= 0.5 + size.width / size.height
    rows, columns = np.nonzero(levels(framed.mask))  # padding is never inpainted
    x, y = (
        window.left + (columns + 0.5) * window.size[0] / size.width,
        window.top + (rows + 0.5) * window.size[1] / size.height,
    )
    assert x.min() >= 0 and x.max() <= photo.width and y.min() >= 0 and y.max() <= photo.height


@given(scenes(), st.sampled_from(["auto", "whole"]))
def test_only_the_blend_changes_and_the_old_clothes_are_gone(scene, framing):
    photo, mask, size = scene
    framed = frame_person(photo, mask, size, framing)
    green = Image.new("RGB", size, (0, 255, 0))
    result = paste_back(photo, framed, green)
    assert result.size == photo.size
    pixel = max(framed.window.size[0] / size.width, framed.window.size[1] / size.height)
    distance = ndimage.distance_transform_edt(levels(mask) == 0)
    assert not gap(result, photo)[distance > 6 * pixel + 2].any()
    assert np.median(np.abs(levels(result) - (0, 255, 0))[distance == 0]) <= 12


@pytest.mark.parametrize("size", [(1001, 777), (540, 960), (333, 1001)])
@pytest.mark.parametrize("box", [(0.3, 0.3, 0.7, 0.7), (0, 0, 0.2, 0.15), (0.1, 0, 1, 1)])
def test_a_round_trip_does_not_shift(size, box):
    x, y = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    waves = np.stack([128 + 100 * np.sin(x / 12), 128 + 100 * np.sin(y / 12), 0 * x + 128], axis=2)
    photo, mask = Image.fromarray(waves.round().astype(np.uint8)), pictures.mask(size, box)
    framed = frame_person(photo, mask, Size(384, 512))
    # A shift of one pixel would give 5.3 on average.
    assert gap(paste_back(photo, framed, framed.person), photo)[levels(mask) > 0][:, :2].mean() < 0.6


@pytest.mark.parametrize("size", [(4032, 3024), (6000, 8000)])
def test_large_photos(size):
    photo = pictures.photo((size[0] // 8, size[1] // 8)).resize(size, Image.Resampling.NEAREST)
    framed = frame_person(photo, pictures.mask(size, (0.8, 0.5, 1, 0.7)), SIZE)
    result = paste_back(photo, framed, Image.new("RGB", SIZE))
    assert framed.person.size == SIZE and result.size == size
    assert gap(result.crop((0, 0, 2000, 1000)), photo.crop((0, 0, 2000, 1000))).max() == 0
    assert max(result.getpixel((size[0] * 9 // 10, size[1] * 6 // 10))) == 0


def test_colour_drift_leaves_no_seam():
    photo, mask = Image.new("RGB", (384, 512), (120, 120, 120)), pictures.mask((384, 512))
    framed = frame_person(photo, mask, Size(384, 512))
    row = levels(paste_back(photo, framed, Image.new("RGB", (384, 512), (130, 130, 130))))[256, :, 0]
    assert row[96] <= 121 and row[192] == 130 and np.abs(np.diff(row)).max() <= 2


def test_whole_is_the_benchmarks_lanczos():
    photo = pictures.photo((200, 256))
    assert (
        gap(
            frame_person(photo, pictures.mask(photo.size), SIZE, "whole").person, photo.resize(SIZE, Image.LANCZOS)
        ).max()
        == 0
    )


def jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=60)
    return Image.open(buffer)


def speckled(image):
    flips = np.random.default_rng(0).random((image.height, image.width)) < 0.002
    return Image.fromarray(np.where(flips, 255 - np.asarray(image), np.asarray(image)))


@pytest.mark.parametrize(
    "saved",
    [
        lambda mask: mask.filter(ImageFilter.GaussianBlur(1.5)),
        speckled,
        jpeg,
        lambda mask: mask.convert("RGB"),
        lambda mask: mask.convert("1"),
        lambda mask: mask.point(lambda level: level // 255),
        lambda mask: mask.resize((384, 512), Image.Resampling.NEAREST),
        lambda mask: Image.merge("RGBA", [Image.new("L", mask.size, 255)] * 3 + [mask]),
        lambda mask: Image.merge("RGBA", [*pictures.photo(mask.size).split(), ImageOps.invert(mask)]),
        lambda mask: ImageOps.colorize(mask.filter(ImageFilter.GaussianBlur(1.5)), "black", "orange"),
    ],
    ids=["soft", "speckled", "jpeg", "rgb", "1-bit", "0-1", "half-size", "white-on-clear", "mask-editor", "orange"],
)
def test_masks_as_users_save_them(saved):
    photo, clean = pictures.photo((768, 1024)), pictures.mask((768, 1024), (0.375, 0.25, 0.625, 0.5))
    expected, found = (frame_person(photo, read_image(mask), SIZE) for mask in (clean, saved(clean)))
    assert found.window == expected.window
    assert (gap(found.mask, expected.mask) > 0).sum() <= 4


def test_transparency_in_a_painted_mask_is_not_taken_for_the_mask():
    shape = pictures.mask(box=(0, 0.35, 1, 1))
    on_clear, corrected = Image.merge("RGBA", [Image.new("L", shape.size, 255)] * 3 + [shape]), shape.convert("RGBA")
    corrected.paste((0, 0, 0, 0), (40, 20, 60, 40))
    for mask in (on_clear, corrected):
        assert gap(frame_person(pictures.photo(), mask, Size(96, 128), "whole").mask, shape).max() == 0


@pytest.mark.parametrize("tone", [(41, 36, 32), (58, 49, 42), (160, 126, 86), (247, 234, 208), (246, 237, 228)])
@pytest.mark.parametrize("ground", [255, 244, 0])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_an_erased_photo_reads_alike_for_every_skin_and_in_black_and_white(tone, ground, mode):
    photo, hole = Image.new("RGB", (384, 512), (ground,) * 3), pictures.mask((384, 512))
    photo.paste(tone, (160, 40, 224, 128))
    photo.paste((20, 20, 20), (160, 20, 224, 40))
    erased = photo.convert(mode)
    erased.putalpha(ImageOps.invert(hole))
    assert gap(frame_person(photo, read_image(erased), Size(384, 512), "whole").mask, hole).max() == 0


def test_masks_that_cannot_be_right(caplog):
    photo = pictures.photo()
    dot = Image.new("L", photo.size)
    dot.putpixel((5, 5), 255)
    for mask, message in (
        (Image.new("L", photo.size), "empty"),
        (Image.new("L", (64, 64)), "empty"),
        (dot, "empty"),
        (pictures.mask((128, 96)), "128x96 but the photo is 96x128"),
        (ImageOps.invert(pictures.mask()), "inverted"),
        (ImageOps.invert(pictures.mask(box=(0.29, 0, 0.71, 0.46))), "inverted"),
        (Image.merge("RGBA", [*photo.split(), pictures.mask(box=(0.2, 0.1, 0.8, 1))]), "ground of a cut-out"),
        (photo, "like a photo"),
        (photo.convert("L"), "like a photo"),
        (pictures.garment(), "several colours"),
        (Image.fromarray(np.asarray(photo.quantize(18))), "small numbers"),
    ):
        with pytest.raises(TryOnError, match=message):
            frame_person(photo, mask, SIZE)
    faint = pictures.mask((384, 512)).filter(ImageFilter.GaussianBlur(12)).point(lambda level: level // 12)
    for mask in (faint, pictures.mask(box=(0, 0.4, 1, 1))):
        frame_person(photo, mask, SIZE)
    assert not caplog.text
    frame_person(photo, pictures.mask(box=(0, 0.05, 1, 1)), SIZE)
    assert "may be inverted" in caplog.text


@pytest.mark.parametrize("zoom", [2, 3, 5])
def test_a_distant_person_is_framed_as_in_training(zoom):
    scene = Image.new("L", (384 * zoom, 512 * zoom))
    corner = (100 * (zoom - 1), 300 * (zoom - 1))
    scene.paste(pictures.mask((384, 512), HALF_BODY), corner)
    window = frame_person(pictures.photo(scene.size), scene, SIZE).window
    assert 0.9 < 512 / window.size[1] < 1.1 and abs(window.top - corner[1]) < 40


def test_a_tall_half_body_photo_keeps_its_head():
    mask = pictures.mask((384, 512), HALF_BODY).crop((48, 0, 336, 512))
    window = frame_person(pictures.photo(mask.size), mask, SIZE).window
    assert window.top <= 10 and window.size[1] > 490


@pytest.mark.parametrize(
    "box", [HALF_BODY, (0.29, 0.03, 0.71, 0.46), (0.33, 0.35, 0.67, 0.88), (0.25, 0.03, 0.75, 0.9)]
)
def test_catalogue_photos_stay_as_shot(box):
    assert frame_person(pictures.photo((768, 1024)), pictures.mask((768, 1024), box), SIZE).window == (0, 0, 768, 1024)


def palette(image):
    image.quantize(8).save(buffer := io.BytesIO(), "PNG")
    return Image.open(buffer)


@pytest.mark.parametrize(
    "garment",
    [
        pictures.cutout(),
        pictures.cutout(hidden=(0, 255, 0)),
        palette(pictures.cutout(hidden=(0, 255, 0))),
        ImageOps.expand(pictures.garment(), (16, 0), "white"),
    ],
    ids=["transparent", "junk-under-alpha", "palette", "square"],
)
def test_a_product_photo_keeps_its_own_scale(garment):
    assert gap(frame_garment(read_image(garment), SIZE), pictures.garment()).max() == 0


@given(st.tuples(*[st.integers(0, 600)] * 4), st.sampled_from([255, 240]))
def test_wide_margins_are_trimmed_and_no_cloth_with_them(margins, level):
    garment = pictures.garment((192, 256), ground=(level,) * 3)
    cloth = levels(frame_garment(ImageOps.expand(garment, margins, (level,) * 3), SIZE))[..., 1] < 128
    rows, columns = np.nonzero(cloth)
    assert np.ptp(columns) / 96 >= 0.44 and abs(np.ptp(columns) - np.ptp(rows) * 0.857) < 3
    if sum(margins[::2]) > 250 < sum(margins[1::2]) - 100:
        assert abs((np.ptp(columns) + 1) / 96 - 0.83) < 0.03


def test_no_colour_is_keyed_away():
    for garment in (pictures.garment(colour=(226, 226, 226), ground=(216,) * 3), Image.new("RGB", SIZE, "navy")):
        garment.paste((255, 255, 0), (40, 50, 55, 65))
        assert gap(frame_garment(garment, SIZE), garment).max() == 0


def test_white_sleeves_of_a_cut_out_are_kept():
    shirt = pictures.cutout(colour=(252, 252, 252))
    shirt.paste((0, 0, 90, 255), (29, 19, 68, 110))
    assert (levels(frame_garment(shirt, SIZE)) == 252).all(axis=2).sum() > 1000
