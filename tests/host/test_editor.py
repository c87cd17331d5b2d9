"""What a user sees and does in a real browser."""

import json

import pytest
from PIL import Image

from recatvton_core.demo.drawing import example
from recatvton_core.imaging.colour import flatten, from_srgb
from support import pictures
from support.browser import exported
from support.host import ROOT, inputs_of
from support.pictures import display_p3, gap
from support.templates import path_of, run_in_editor, saved_output

SAVED = ROOT / "tests/data/workflow-0.2.0.json"
PERSON = "app.graph._nodes.find(node => node.title == 'Person')"


def open_template(page, name):
    page.evaluate("async graph => { await app.loadGraphData(graph) }", json.loads(path_of(name).read_text("utf-8")))


def choose(page, title, widget, value):
    page.evaluate(
        "([title, name, value]) => { app.graph._nodes.find(node => node.title == title)"
        ".widgets.find(widget => widget.name == name).value = value }",
        [title, widget, value],
    )


def test_errors_and_warnings_are_on_screen_under_the_nodes_title(server, page):
    open_template(page, "tryon")
    choose(page, "Try-On Sampler", "steps", 1)
    choose(page, "Person", "image", "garment.png")
    page.evaluate("async () => { await app.queuePrompt(0) }")
    error = page.locator(".p-toast-message-error", has_text="swapped")
    error.wait_for(timeout=120_000)
    assert "Try-On Mask" in error.inner_text()

    page.keyboard.press("Escape")
    choose(page, "Person", "image", "person.png")
    choose(page, "Try-On Garment", "category", "lower")
    run_in_editor(server, page, "tryon")
    warning = page.locator(".p-toast-message-warn", has_text="upper garments only")
    assert "Encode Person and Garment" in warning.inner_text() and error.count() == 0


def save_turned(photo, path):
    (exif := Image.Exif())[0x0112] = 6
    as_shot = from_srgb(photo, display_p3()).transpose(Image.Transpose.ROTATE_90)
    as_shot.save(path, exif=exif, icc_profile=display_p3(), quality=95)


@pytest.mark.parametrize("kind", ["turned", "cut out"])
def test_a_photo_stays_true_through_the_mask_editor_opened_at_once(server, page, tmp_path, kind):
    photo = example(1).person.resize((768, 1024)) if kind == "turned" else pictures.garment((768, 1024))
    if kind == "turned":
        save_turned(photo, path := tmp_path / "IMG 1.JPG")
    else:
        pictures.cutout(photo.size, hidden=(255, 0, 255)).save(path := tmp_path / "IMG 2.png")
    open_template(page, "painted_mask")
    with page.expect_file_chooser() as chooser:
        page.evaluate(f"{PERSON}.widgets.find(widget => widget.name == 'upload').callback()")
    chooser.value.set_files(path)
    page.wait_for_function(f"() => {PERSON}.imgs?.[0].src.includes('IMG')")
    page.evaluate(
        f"app.canvas.selectNode({PERSON}); app.extensionManager.command.execute('Comfy.MaskEditor.OpenMaskEditor')"
    )
    save = page.get_by_role("button", name="Save").last
    save.wait_for()
    page.wait_for_timeout(3000)  # for the picture to be drawn
    for x in range(800, 920, 12):
        page.mouse.move(x, 330)
        page.mouse.down()
        page.mouse.move(x, 700, steps=4)
        page.mouse.up()
    save.click()
    page.wait_for_function(f"() => {PERSON}.widgets[0].value.includes('clipspace')")
    (result,) = server.images(saved_output(run_in_editor(server, page, "painted_mask")))
    assert result.size == photo.size and gap(result, photo)[850:].mean() < 1 and gap(result, photo).max() > 50


def test_a_new_node_starts_on_an_upright_copy(server, page):
    save_turned(example(1).person, server.folder / "input/0 first.jpg")
    page.evaluate("async () => { await app.refreshComboInNodes() }")
    page.evaluate("app.graph.add(window.added = LiteGraph.createNode('ReCatLoadPhoto')); null")
    page.wait_for_function("() => added.imgs?.[0].src.includes('first-upright')")
    assert "first-upright" in page.evaluate("added.widgets[0].value")


def test_many_garments_are_picked_at_once_and_a_cut_out_needs_no_second_wire(server, page, tmp_path):
    pictures.cutout((200, 260), hidden=(255, 0, 255)).save(tmp_path / "clear.png")
    flatten(Image.open(tmp_path / "clear.png")).save(tmp_path / "white.png")
    example(3).garment.save(tmp_path / "third.png")
    open_template(page, "many_garments")
    choose(page, "Try-On Garment", "category", "upper")
    widgets = "app.graph._nodes.find(node => node.title == 'Garments').widgets"
    choose(page, "Garments", "names", "never uploaded.png")
    for names in (("clear", "white"), ("third",)):
        with page.expect_file_chooser() as chooser:
            page.evaluate(f"{widgets}[1].callback()")
        chooser.value.set_files([tmp_path / f"{name}.png" for name in names])
        page.wait_for_function(f"() => {widgets}[0].value.includes('{names[-1]}')")
    saved = saved_output(run_in_editor(server, page, "many_garments"))
    assert [each["filename"].split("_")[0] for each in saved["images"]] == ["tryon-clear", "tryon-white", "tryon-third"]
    clear, white, third = server.images(saved)
    assert gap(clear, white).max() == 0 < gap(white, third).max()


def test_a_workflow_saved_with_0_2_0_keeps_its_settings(server, page):
    page.evaluate("async graph => { await app.loadGraphData(graph) }", json.loads(SAVED.read_text("utf-8")))
    graph = exported(page)
    sampler = inputs_of(graph, "ReCatSampler")
    assert (sampler["preset"], float(sampler["guidance"]), float(sampler["eta"])) == ("paper", 2.5, 1)
    assert inputs_of(graph, "ReCatLoader")["compile"] is False and run_in_editor(server, page, "demo")
