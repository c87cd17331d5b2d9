import json
import re
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from recatvton_core import TryOnError
from recatvton_core.batch.file_names import safe_stem, same_file_key
from recatvton_core.batch.lasting_names import settle_names
from recatvton_core.batch.mask_wiring import use_automatic_mask, use_mask
from recatvton_core.batch.plan import plan_folders, plan_sheet
from recatvton_core.batch.record import RECORD_FILE
from recatvton_core.batch.workflow import SHIPPED, Workflow
from recatvton_core.cli.main import main
from support import pictures
from support.host import inputs_of, node, shipped
from support.shop import stock, write_sheet
from support.templates import path_of


def planned(folder, rows, known=None):
    """`known` stands for the record, and gains the names that are given."""
    plan = plan_sheet(write_sheet(folder, rows), ".png", None)
    plan.faults.stop_if_any(folder)
    known = {} if known is None else known
    items, names = settle_names(plan.items, known, lambda item: False)
    known |= {same_file_key(name.stem): name for name in names}
    return [(item.file, item.seed) for item in items]


def test_a_name_stays_when_other_rows_come_go_or_are_edited(tmp_path):
    first, second, third = (row | {"name": "0042"} for row in stock(tmp_path, 3, 1))
    known = {}

    def files(*rows):
        return [file for file, _ in planned(tmp_path, rows, known)]

    assert files(first) == ["0042.png"]
    marked, plain = files(second, first)
    assert plain == "0042.png" and marked.startswith("0042~")
    assert files(second) == files(second | {"seed": 5}) == [marked]
    assert files(third, second, first)[1:] == [marked, plain]


def test_names_and_seeds_come_from_the_row_alone(tmp_path):
    rows = stock(tmp_path / "a")
    for row, name in zip(rows, ("Shirt", "shirt", "shirt?", "shirt!"), strict=False):
        row["name"] = name
    rows[4]["seed"] = 12
    plan = planned(tmp_path / "a", rows)
    assert len({file.lower() for file, _ in plan}) == len({seed for _, seed in plan}) == 6
    assert plan[4] == ("p0__g2.png", 12)
    stock(tmp_path / "moved")
    assert planned(tmp_path / "moved", rows[::-1]) == plan[::-1]
    assert planned(tmp_path / "a", [rows[5]] * 2) == [plan[5]] * 2


@given(st.text(max_size=300))
@example("../../up")
@example("CON")
@example("nul .txt")
@example("=SUM(A1)")
@example("<script>")
@example("C:\\x")
def test_any_name_is_one_safe_file_name(name):
    stem = safe_stem(name)
    assert stem[0].isalnum() and len(stem.encode()) <= 121 and not re.search(r'[<>:"/\\|?*\x00-\x1f]', stem)
    assert PureWindowsPath(stem).stem.upper().strip() not in ("CON", "NUL", "PRN", "AUX", "COM1", "LPT1")


def test_a_dry_run_lists_every_bad_row(tmp_path, capsys):
    rows = stock(tmp_path, 2, 4)
    command = ["batch", str(write_sheet(tmp_path, rows)), "--out", str(tmp_path / "out"), "--dry-run"]
    assert main(command) == 0
    pictures.photo().save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-300])
    (tmp_path / "page.jpg").write_text("<html>")
    pictures.mask((128, 96)).save(tmp_path / "wide.png")
    Image.new("L", (96, 128)).save(tmp_path / "blank.png")
    faults = [{"person": "gone.jpg"}, {"garment": "cut.jpg"}, {"garment": "page.jpg"}, {"mask": "wide.png"}]
    for row, fault in zip(rows, [*faults, {"mask": "blank.png"}, {"seed": "x"}], strict=False):
        row.update(fault)
    write_sheet(tmp_path, rows)
    assert main(command) == 1
    expected = r"(?s)6 problem.*2: .*gone.*3: .*cut off.*4: .*web page.*5: .*128x96.*6: .*empty.*7: the seed"
    assert re.search(expected, capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["phone.jpg", "phone.tiff", "phone.webp"])
def test_a_rotated_photo_matches_its_upright_mask(tmp_path, name):
    (row,) = stock(tmp_path, 1, 1)
    (exif := Image.Exif())[0x0112] = 6
    pictures.photo((128, 96)).save(tmp_path / name, exif=exif)
    assert planned(tmp_path, [row | {"person": name}])[0][0] == "phone__g0.png"


def test_the_dry_run_points_at_slips(tmp_path, capsys):
    rows = stock(tmp_path, 1, 3)
    rows[0]["name"], rows[2]["name"], rows[1]["mask"] = "A", "a", ""
    command = ["batch", "--dry-run", f"--out={tmp_path}", "--server", "unused", str(write_sheet(tmp_path, rows))]
    assert main(command) == 0
    assert "(line 2, 4) clash" in capsys.readouterr().err
    write_sheet(tmp_path, [rows[0] | {"garment": "garments/G1"}])
    assert main(command) == 1 and "Did you mean g1.png?" in capsys.readouterr().err


def test_folders_are_crossed(tmp_path):
    stock(tmp_path)
    (tmp_path / "masks/p1.png").rename(tmp_path / "masks/p1_mask.png")
    for junk in ("._g0.png", "Thumbs.db"):
        (tmp_path / "garments" / junk).write_text("x")
    folders = (tmp_path / name for name in ("people", "garments", "masks"))
    assert [item.file for item in plan_folders(*folders, ".jpg", None).items] == [
        f"p{p}__g{g}.jpg" for p in (0, 1) for g in (0, 1, 2)
    ]


def test_it_starts_without_torch(tmp_path):
    sheet = write_sheet(tmp_path, stock(tmp_path))
    code = "import sys; from recatvton_core.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code, "batch", sheet, "--out", tmp_path, "--dry-run"], text=True
    )
    assert output.split()[-1] == "False"


def test_the_runner_loads_masks_and_samples_as_the_template_does():
    def settings(graph, kind):
        return {name: value for name, value in inputs_of(graph, kind).items() if name != "category"}

    for kind in ("ReCatLoader", "ReCatMask", "ReCatSampler"):
        assert settings(json.loads(SHIPPED.read_bytes()), kind) == settings(shipped("tryon"), kind)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (path_of("tryon").read_text("utf-8"), r"editor's format.*Export \(API\)"),
        ("[1", "not an API workflow"),
        (json.dumps(shipped("outfit")), "exactly one GarmentConcatEncode"),
        (json.dumps(shipped("demo")), "must load the person with one"),
    ],
    ids=range(4),
)
def test_workflows_that_cannot_take_rows(tmp_path, content, message):
    (tmp_path / "mine.json").write_text(content, "utf-8")
    with pytest.raises(TryOnError, match=message):
        Workflow(tmp_path / "mine.json")


def test_a_damaged_record_a_strangers_file_and_an_input_folder_are_refused(tmp_path, capsys):
    command = ["batch", str(write_sheet(tmp_path, stock(tmp_path, 1, 1))), "--dry-run", "--out"]
    (out := tmp_path / "out").mkdir()
    (out / "P0__g0.png").write_text("precious")
    assert main([*command, str(out)]) == 1 and "no run made" in capsys.readouterr().err
    (out / RECORD_FILE).write_bytes(b"junk" * 300)
    assert main([*command, str(out)]) == 1 and "Finished pictures are safe" in capsys.readouterr().err
    assert main([*command, str(tmp_path / "people")]) == 1 and "holds input pictures" in capsys.readouterr().err
    assert (out / "P0__g0.png").read_text() == "precious"


@pytest.mark.parametrize("template", ["painted_mask", "tryon"])
def test_a_rows_mask_goes_through_the_workflows_own_mask_nodes(tmp_path, template):
    graph = shipped(template)
    encoder, save = inputs_of(graph, "GarmentConcatEncode"), inputs_of(graph, "SaveImage")
    graph["grow"] = node("GrowMask", mask=encoder["mask"])
    graph["lay"] = node("ImageCompositeMasked", source=save["images"], mask=encoder["mask"])
    encoder["mask"], save["images"] = ["grow", 0], ["lay", 0]
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    given, automatic = Workflow(tmp_path / "mine.json"), Workflow(tmp_path / "mine.json")
    use_mask(given, "row.png")
    use_automatic_mask(automatic, "upper")
    for workflow, kind in ((given, "LoadImageMask"), (automatic, "ReCatMask")):
        assert workflow.inputs(workflow.encoder)["mask"] == ["grow", 0]
        assert [workflow.graph[workflow.inputs(key)["mask"][0]]["class_type"] for key in ("grow", "lay")] == [kind] * 2


def test_a_loaded_outline_is_not_used_for_other_photos(tmp_path):
    graph = shipped("tryon") | {"outline": {"class_type": "LoadImageMask", "inputs": {"image": "first.png"}}}
    inputs_of(graph, "ReCatMask")["rough_mask"] = ["outline", 0]
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    workflow = Workflow(tmp_path / "mine.json")
    use_automatic_mask(workflow, "dress")
    assert "outline" not in workflow.needed_for(workflow.output)
