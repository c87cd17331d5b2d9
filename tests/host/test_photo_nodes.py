"""Photos as phones save them, through the editor's own way in."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from support import pictures
from support.graphs import try_on, with_pictures
from support.host import HostError, node
from support.pictures import gap, levels

PHOTO = pictures.photo((75, 101))


def loaded(host, name):
    graph = {"load": node("ReCatLoadPhoto", image=name), "out": node("PreviewImage", images=["load", 0])}
    return host.images(host.run(graph)["out"])[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_of_a_file_that_keeps_its_name(host, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    PHOTO.save(path := host.folder / "input/turned.jpg", exif=exif)
    assert gap(loaded(host, path.name), ImageOps.exif_transpose(Image.open(path))).max() <= 1


def test_colours(host):
    folder = host.folder / "input"
    Image.new("RGB", (9, 9), (234, 51, 35)).save(folder / "red.png", icc_profile=pictures.display_p3())
    assert np.abs(levels(loaded(host, "red.png")) - (255, 0, 0)).max() <= 3
    Image.fromarray(np.asarray(PHOTO.convert("L")).astype(np.uint16) * 257).save(folder / "16.png")
    assert gap(loaded(host, "16.png"), PHOTO.convert("L").convert("RGB")).max() <= 1


def test_heic_is_read_whole_or_refused(host):
    pillow_heif.from_pillow(pictures.photo((128, 192))).save(host.folder / "input/phone.heic", tile_size=64)
    try:
        assert loaded(host, "phone.heic").size == (128, 192)
    except HostError as error:
        assert "Export it as JPEG" in str(error)


@pytest.mark.parametrize(
    ("name", "message"),
    [("cut.jpg", "cut off"), ("page.jpg", "a web page"), ("absent.png", "no picture"), ("../out.png", "no picture")],
)
def test_refusals(host, name, message):
    pictures.photo((600, 800)).save(cut := host.folder / "input/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:9000])
    (host.folder / "input/page.jpg").write_text("<html>")
    PHOTO.save(host.folder / "out.png")
    with pytest.raises(HostError, match=message):
        loaded(host, name)


def test_joined_garments_of_any_shape_are_each_as_if_alone(host):
    garments = {"wide": pictures.cutout((200, 90), hidden=(0, 255, 0)), "tall": pictures.garment(colour=(9, 9, 200))}
    graph, alone = with_pictures(try_on(steps=1)), []
    for name, garment in garments.items():
        graph["garment"] = graph[name] = node("ReCatLoadPhoto", image=host.put(f"{name}.png", garment))
        alone += host.images(host.run(graph)["save"])
    graph["two"] = node("ReCatJoinGarments", first=["wide", 0], first_mask=["wide", 1], second=["tall", 0])
    graph["garment"] = node(
        "ReCatJoinGarments", first=["two", 0], first_mask=["two", 1], second=["wide", 0], second_mask=["wide", 1]
    )
    joined = host.images(host.run(graph)["save"])
    assert gap(*alone).any()
    assert [gap(*pair).max() for pair in zip(joined, [*alone, alone[0]], strict=True)] == [0, 0, 0]
