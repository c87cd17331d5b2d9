import json

import pytest

from benchmarks.comfyui import PACK
from recatvton_core.demo.drawing import UNSEEN, draw, example
from support.browser import exported
from support.host import ROOT, shipped
from support.pictures import gap, levels
from support.templates import TEMPLATES, path_of, run_in_editor, saved_output


def test_every_template_is_offered_with_a_thumbnail_notes_and_a_twin(server):
    assert sorted(server.call("/workflow_templates")[PACK]) == sorted(TEMPLATES.values())
    assert {path.stem for path in (ROOT / "workflows/api").iterdir()} == set(TEMPLATES)
    for name in TEMPLATES:
        assert path_of(name).with_suffix(".jpg").is_file()
        assert "MarkdownNote" in path_of(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["painted_mask", "demo"])
def test_the_api_workflow_dresses_the_figure(server, name):
    saved = saved_output(server.run(shipped(name)))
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


def test_every_template_is_legible_when_fitted_to_the_window_as_the_browser_of_templates_does(page):
    before = page.viewport_size
    page.set_viewport_size({"width": 1600, "height": 950})
    for name in TEMPLATES:
        page.evaluate("async graph => { await app.loadGraphData(graph) }", json.loads(path_of(name).read_text("utf-8")))
        page.evaluate("app.canvas.ds.scale = 0.1; app.extensionManager.command.execute('Comfy.Canvas.FitView')")
        # Under 0.57 the editor draws no text.
        page.wait_for_function("() => app.canvas.ds.scale > 0.65", timeout=10_000)
    page.set_viewport_size(before)
