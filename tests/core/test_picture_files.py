import io
import os
import struct
import threading
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from recatvton_core import TryOnError, save_image
from recatvton_core.imaging.colour import as_srgb
from recatvton_core.imaging.files import read_image
from recatvton_core.imaging.framing import frame_person
from recatvton_core.imaging.paste import paste_back
from recatvton_core.terms import Size
from support import pictures
from support.pictures import gap, levels

pillow_heif.register_heif_opener()
PHOTO = pictures.photo()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PHOTO.save(tmp_path / "photo.jpg", exif=exif)
    upright = read_image(tmp_path / "photo.jpg")
    assert gap(upright, ImageOps.exif_transpose(Image.open(tmp_path / "photo.jpg"))).max() == 0
    assert upright.size == ((128, 96) if orientation > 4 else (96, 128))
    assert read_image(upright).size == upright.size


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "CMYK", {"quality": 98}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.heic", "RGB", {"quality": 98, "chroma": 444}),
        ("a.tiff", "RGB", {}),
        ("a.png", "RGBA", {}),
    ],
)
def test_formats_keep_their_colours(tmp_path, name, mode, options):
    PHOTO.convert(mode).save(tmp_path / name, **options)
    assert gap(read_image(tmp_path / name).convert("RGB"), PHOTO).mean() < 1.5


def test_grey_at_8_and_16_bits(tmp_path):
    grey = PHOTO.convert("L")
    grey.save(tmp_path / "8.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "16.png")
    for name in ("8.png", "16.png"):
        assert gap(read_image(tmp_path / name), grey.convert("RGB")).max() == 0


def test_display_p3_reaches_the_model_as_srgb_and_comes_back(tmp_path):
    p3_of_srgb_red = (234, 51, 35)
    Image.new("RGB", (96, 128), p3_of_srgb_red).save(tmp_path / "p3.png", icc_profile=pictures.display_p3())
    photo = read_image(tmp_path / "p3.png")
    framed = frame_person(photo, pictures.mask(), Size(96, 128))
    assert np.abs(levels(framed.person) - (255, 0, 0)).max() <= 3
    save_image(paste_back(photo, framed, framed.person), tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as result:
        assert result.info["icc_profile"] == pictures.display_p3()
        assert gap(result, photo).max() <= 1


def save_tagged(path, colour, primaries, curve):
    picture = Image.new("RGB", (64, 64), colour)
    if path.suffix == ".heic":
        picture.save(path, quality=-1, chroma=444, color_primaries=primaries, transfer_characteristics=curve)
    else:
        picture.save(path, quality=100)
        head, box, rest = path.read_bytes().partition(b"colrnclx")
        path.write_bytes(head + box + struct.pack(">HH", primaries, curve) + rest[4:])
    return path


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_colour_tags_are_honoured_or_refused(tmp_path, name):
    for primaries, srgb_red in ((1, (255, 0, 0)), (12, (234, 51, 35)), (9, (208, 74, 34))):
        photo = read_image(save_tagged(tmp_path / name, srgb_red, primaries, 13))
        assert np.abs(levels(as_srgb(photo)) - (255, 0, 0)).max() <= 12
    for curve in (16, 18):
        with pytest.raises(TryOnError, match="is HDR"):
            read_image(save_tagged(tmp_path / name, "red", 9, curve))


def test_a_float_tiff_is_refused(tmp_path):
    Image.new("F", (9, 9), 0.8).save(tmp_path / "a.tif")
    with pytest.raises(TryOnError, match="floating-point"):
        read_image(tmp_path / "a.tif")


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    PHOTO.save(tmp_path / "a.png")
    monkeypatch.setattr(Image.core, "new", exhausted)
    with pytest.raises(TryOnError, match="^Out of memory"):
        read_image(tmp_path / "a.png")


def png_header(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


def cut_off(kind):
    pictures.photo((600, 800)).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()[: buffer.tell() // 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (cut_off("JPEG"), "cut off"),
        (cut_off("PNG"), "cut off"),
        (cut_off("WEBP"), "cannot be read|damaged"),
        (b"<!doctype html><title>404</title>", "web page"),
        (b"", "not a picture"),
        (png_header(13_000, 12_000), "150 megapixels"),
        (png_header(90_000, 90_000), "150 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file(tmp_path, content, message):
    (tmp_path / "me.jpg").write_bytes(content)
    with pytest.raises(TryOnError, match=f"The person .*me.jpg.*({message})"):
        read_image(tmp_path / "me.jpg", "person")


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (tmp_path / "out.jpg").write_bytes(b"old")
    with pytest.raises(OSError, match="RGBA"):
        save_image(pictures.cutout(), tmp_path / "out.jpg")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name != "nt", reason="other systems replace a file that is open")
def test_a_file_that_another_program_has_open_is_waited_for_and_then_named(tmp_path):
    save_image(PHOTO, path := tmp_path / "out.png")
    threading.Timer(0.3, path.open("rb").close).start()
    save_image(pictures.garment(), path)
    with path.open("rb"), pytest.raises(TryOnError, match="out.png is open in another program"):
        save_image(PHOTO, path)
    assert gap(read_image(path), pictures.garment()).max() == 0 and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_damaged_exif_data_is_ignored(tmp_path, name):
    PHOTO.save(tmp_path / name, exif=b"Exif\0\0not a TIFF header")
    assert read_image(tmp_path / name).size == PHOTO.size
