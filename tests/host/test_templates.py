import json

import pytest
from PIL import Image

from recatvton_core.demo.drawing import UNSEEN, draw, example
from recatvton_core.imaging.colour import from_srgb
from support.browser import editor, exported
from support.host import PACK, ROOT, shipped
from support.pictures import display_p3, gap, levels
from support.templates import TEMPLATES, path_of, run_in_editor


@pytest.fixture(scope="module")
def page(server):
    with editor(server) as page:
        yield page


def test_every_template_is_offered_with_a_thumbnail_notes_and_a_twin(server):
    assert sorted(server.call("/workflow_templates")[PACK]) == sorted(TEMPLATES.values())
    assert {path.stem for path in (ROOT / "workflows/api").iterdir()} == set(TEMPLATES)
    for name in TEMPLATES:
        assert path_of(name).with_suffix(".jpg").is_file()
        assert "MarkdownNote" in path_of(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["painted_mask", "demo"])
def test_the_api_workflow_dresses_the_figure(server, name):
    outputs = server.run(shipped(name))
    (saved,) = (output for output in outputs.values() if output["images"][0]["type"] == "output")
    truth, region = draw(UNSEEN + 2, UNSEEN + 3).person, levels(example(1).mask) > 0
    assert gap(server.images(saved)[0], truth)[region].mean() < 12 < 30 < gap(example(1).person, truth)[region].mean()


@pytest.mark.parametrize("name", TEMPLATES)
def test_in_the_editor_it_is_its_twin_and_runs(server, page, name):
    def essence(graph):
        return {key: (each["class_type"], each["inputs"]) for key, each in graph.items()}

    page.evaluate("async graph => { await app.loadGraphData(graph) }", json.loads(path_of(name).read_text("utf-8")))
    assert page.evaluate("app.graph._nodes.filter(node => node.has_errors).map(node => node.type)") == []
    assert essence(exported(page)) == essence(shipped(name))
    assert run_in_editor(server, page, name)
    assert page.locator("[role=dialog]:visible, [role=alertdialog]:visible, .p-toast-message-error").count() == 0


def test_a_phone_photo_stays_upright_and_true_through_the_mask_editor(server, page, tmp_path):
    photo = example(1).person.resize((768, 1024))
    (exif := Image.Exif())[0x0112] = 6
    as_shot = from_srgb(photo, display_p3()).transpose(Image.Transpose.ROTATE_90)
    as_shot.save(tmp_path / "IMG 1.JPG", exif=exif, icc_profile=display_p3(), quality=95)
    graph = json.loads(path_of("painted_mask").read_text("utf-8"))
    page.evaluate("async graph => { await app.loadGraphData(graph) }", graph)
    person = "app.graph._nodes.find(node => node.title == 'Person')"
    with page.expect_file_chooser() as chooser:
        page.evaluate(f"{person}.widgets.find(widget => widget.name == 'upload').callback()")
    chooser.value.set_files(tmp_path / "IMG 1.JPG")
    page.wait_for_function(f"() => {person}.imgs?.[0].src.includes('upright')")

    page.evaluate(
        f"app.canvas.selectNode({person}); app.extensionManager.command.execute('Comfy.MaskEditor.OpenMaskEditor')"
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
    page.wait_for_function(f"() => {person}.widgets[0].value.includes('clipspace')")
    (output,) = run_in_editor(server, page, "painted_mask").values()
    (result,) = server.images(output)
    assert result.size == photo.size and gap(result, photo)[850:].mean() < 1 < gap(result, photo).mean()
