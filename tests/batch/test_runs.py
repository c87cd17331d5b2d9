import errno
import json
import os

import pytest
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

from recatvton_core import TryOn
from recatvton_core.atomic import sole_user
from recatvton_core.batch import deliverables
from recatvton_core.batch.connection import JobFailed
from recatvton_core.batch.server import Server
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.saving import save_checkpoint
from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import example
from support import pictures
from support.browser import browser_page
from support.host import inputs_of, shipped
from support.pictures import gap
from support.shop import batch, relayed, results, stock, tiny_batch, write_sheet


def files_of(folder, row):
    return [folder / "out" / row[role] for role in ("person", "garment", "mask") if row[role]]


def test_results_are_tryons_at_the_photos_size_and_in_its_colours(server, tmp_path):
    rows = stock(tmp_path, 1, 3)
    (exif := Image.Exif())[0x0112] = 6
    turned = Image.open(tmp_path / "people/p0.png").resize((300, 400)).transpose(Image.Transpose.ROTATE_90)
    turned.save(tmp_path / "people/p0.png", exif=exif, icc_profile=pictures.display_p3())
    with relayed(server) as relay:
        assert batch(tmp_path, rows, relay, "--batch", 2) == 0
    assert relay.jobs() == 2
    tryon = TryOn("demo", precision="fp32")
    for row in results(tmp_path / "out"):
        found = Image.open(tmp_path / "out" / row["file"])
        assert found.size == (300, 400) and found.info["icc_profile"] == pictures.display_p3()
        assert gap(found, tryon(*files_of(tmp_path, row), seed=int(row["seed"]), steps=2)).max() <= 3


def test_a_rerun_does_only_what_is_missing_or_changed(server, tmp_path):
    rows, out = stock(tmp_path), tmp_path / "out"
    for index in range(3):
        pictures.garment(colour=(7, index, 77)).save(tmp_path / f"garments/g{index}.png")

    def jobs(*flags):
        with relayed(server) as relay:
            assert tiny_batch(tmp_path, rows, relay, *flags) == 0
        assert [row["status"] for row in results(out)] == ["done"] * len(rows)
        return relay.jobs(), len(relay.posted("/upload/image"))

    made, uploads = jobs()
    assert made == 6 and 3 <= uploads <= 10  # each picture once, unless the server already has it
    rows.reverse()
    (tmp_path / "people/p0.png").touch()
    assert jobs() == (0, 0)
    (out / "p0__g0.png").unlink()
    (out / "p1__g0.png").write_bytes(b"cut")
    assert jobs() == (2, 0)
    before = (out / "p0__g1.png").read_bytes()
    pictures.garment(colour=(1, 200, 3)).save(tmp_path / "garments/g1.png")
    assert jobs() == (2, 1)
    assert (out / "outdated/p0__g1.png").read_bytes() == before != (out / "p0__g1.png").read_bytes()
    assert jobs("--steps", 1) == (6, 0)


def test_a_rerun_keeps_a_retouched_result_and_notes_in_the_table(server, tmp_path):
    rows, out = stock(tmp_path, 1, 1), tmp_path / "out"
    for _ in range(2):
        assert tiny_batch(tmp_path, rows, server) == 0
    assert not (out / "outdated").exists()
    pictures.photo().save(out / "p0__g0.png")
    with (out / "results.csv").open("a") as table:
        table.write("approved")
    assert tiny_batch(tmp_path, rows, server) == 0
    assert gap(Image.open(out / "p0__g0.png"), pictures.photo()).max() == 0
    assert (out / "outdated/results.csv").read_text("utf-8").endswith("approved")


def test_new_weights_under_the_same_name_are_a_change(server, tmp_path):
    rows, mine = stock(tmp_path, 1, 1), server.folder / "models/recatvton/mine.safetensors"
    demo, made = open_checkpoint("demo"), []
    for factor in (1, 0.5):
        save_checkpoint(
            mine, {name: factor * value for name, value in demo.read().items()}, demo.architecture, demo.card
        )
        assert batch(tmp_path, rows, server, "--checkpoint", mine.name) == 0
        made.append(Image.open(tmp_path / "out/p0__g0.png").copy())
    assert gap(*made).mean() > 5


def test_a_person_without_a_mask_is_parsed_once(server, tmp_path):
    rows = [row | {"mask": "", "category": "upper"} for row in stock(tmp_path, 1, 3)]
    example(1).person.save(tmp_path / "people/p0.png")
    with relayed(server) as relay:
        assert tiny_batch(tmp_path, rows, relay, "--format", "webp") == 0
    assert (relay.jobs("ReCatMask"), relay.jobs("ReCatFindGarment"), relay.jobs()) == (1, 3, 3)
    assert Image.open(tmp_path / "out/p0__g0.webp").format == "WEBP"


def test_rows_with_nothing_but_two_photos_are_dressed_as_by_tryon(server, tmp_path):
    rows = [row | {"mask": ""} for row in stock(tmp_path, 1, 3)]
    pictures.on_floor(example(1).garment)[0].save(tmp_path / "garments/g1.png")
    Image.new("RGB", (300, 400), "grey").save(tmp_path / "garments/g2.png")
    for _ in range(2):  # the second run makes nothing, and still knows the categories
        assert batch(tmp_path, rows, server) == 1
        *good, bad = results(tmp_path / "out")
        assert [row["category"] for row in good] == ["upper", "upper"]
    assert bad["status"] == "failed" and "g2.png" in bad["error"] and "Give its category" in bad["error"]
    tryon = TryOn("demo", precision="fp32")
    for row in good:
        expected = tryon(*files_of(tmp_path, row), seed=int(row["seed"]), steps=2)
        assert gap(Image.open(tmp_path / "out" / row["file"]), expected).max() <= 3


@pytest.mark.parametrize("template", ["painted_mask", "ksampler_lora"])
def test_a_users_own_workflow(server, tmp_path, template):
    graph = shipped(template)
    graph["flip"] = {"class_type": "ImageInvert", "inputs": {"image": inputs_of(graph, "SaveImage")["images"]}}
    inputs_of(graph, "SaveImage")["images"] = ["flip", 0]
    inputs_of(graph, "KSampler" if template == "ksampler_lora" else "ReCatSampler")["steps"] = 2
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    (row,) = stock(tmp_path, 1, 1)
    example(1).person.save(tmp_path / "people/p0.png")
    sheet = write_sheet(tmp_path, [row | {"name": "a", "seed": 1}, row | {"name": "b", "seed": 2}, row | {"mask": ""}])
    assert (
        main(
            ["batch", str(sheet), f"--out={tmp_path}/out", f"--server={server.url}", f"--workflow={tmp_path}/mine.json"]
        )
        == 0
    )
    first, second, automatic = (Image.open(tmp_path / "out" / each["file"]) for each in results(tmp_path / "out"))
    assert gap(first, second).any()
    assert gap(automatic, ImageOps.invert(example(1).person))[:8, :8].max() <= 1


@pytest.mark.parametrize(
    ("fault", "where", "jobs"),
    [
        ("lose the reply", "/prompt", 1),
        ("lose the request", "/prompt", 2),
        ("lose the reply", "/history", 1),
        ("cut the reply", "/recatvton/result", 2),
        (200, "/history", 1),
        (200, "/prompt", 2),
    ],
)
def test_lost_messages(server, tmp_path, fault, where, jobs):
    once = iter([fault])
    with relayed(server, lambda method, path: next(once, None) if where in path else None) as relay:
        assert tiny_batch(tmp_path, stock(tmp_path, 1, 1), relay, "--no-cut-out") == 0
    assert len(relay.posted("/prompt")) == jobs
    assert Image.open(tmp_path / "out/p0__g0.png").size == (96, 128)


def test_a_burst_of_429s_costs_no_try_and_an_oversized_picture_only_its_row(server, tmp_path):
    rows, bursts = stock(tmp_path, 1, 2), {"/prompt": iter([429] * 5), "/upload/image": iter([429, 429, 413])}
    for index in range(2):
        pictures.garment(colour=(91, index, 19)).save(tmp_path / f"garments/g{index}.png")
    with relayed(server, lambda method, path: next(bursts.get(path, iter(())), None)) as relay:
        assert tiny_batch(tmp_path, rows, relay, "--no-cut-out") == 1
    assert sorted((row["status"], "too large" in row["error"]) for row in results(tmp_path / "out")) == [
        ("done", False),
        ("failed", True),
    ]


def test_a_full_disk_stops_the_run_and_loses_nothing(server, tmp_path, monkeypatch, capsys):
    rows, save = stock(tmp_path), deliverables.write_image

    def fill_up(*arguments):
        if len(list(tmp_path.glob("out/*.png"))) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(deliverables, "write_image", fill_up)
        assert tiny_batch(tmp_path, rows, server) == 1
    assert "No space" in capsys.readouterr().err
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {
        row["file"] for row in results(tmp_path / "out")
    } - {""}
    assert tiny_batch(tmp_path, rows, server) == 0


def test_what_stops_a_run_before_it_starts(server, tmp_path, capsys):
    rows, graph = stock(tmp_path, 1, 1), shipped("tryon")
    inputs_of(graph, "SaveImage")["extra"] = ["odd", 0]
    (tmp_path / "odd.json").write_text(json.dumps(graph | {"odd": {"class_type": "Unheard Of", "inputs": {}}}))
    with relayed(server) as gone:
        pass
    for flags, message in (
        (["--checkpoint", "absent.safetensors"], "has no checkpoint 'absent.safetensors'"),
        (["--workflow", tmp_path / "odd.json"], "has no node Unheard Of"),
        (["--server", gone.url.replace("//", "//me:secret@")], "does not answer"),
        ([], "Another run"),
    ):
        with sole_user(tmp_path / "out"):
            assert batch(tmp_path, rows, server, *flags) == 1
        assert message in (said := capsys.readouterr().err) and "secret" not in said


def test_a_job_past_its_deadline_is_cancelled_and_recorded(server, tmp_path):
    assert batch(tmp_path, stock(tmp_path, 1, 1), server, "--steps", 500, "--deadline", 0.3) == 1
    assert "in time" in results(tmp_path / "out")[0]["error"]


def test_failures_and_hostile_names_in_the_reports(server, tmp_path):
    names = ["../../escape", "CON", "=SUM(A1)", "<script>document.title='x'</script>", "A", "a"]
    rows = [row | {"name": name} for row, name in zip(stock(tmp_path), names, strict=True)]
    speck = Image.new("L", (1536, 2048))
    speck.paste(255, (0, 0, 5, 700))  # passes the dry run, and vanishes at the model's size
    speck.save(tmp_path / "speck.png")
    rows.append(rows[0] | {"name": "bad", "mask": "speck.png"})
    assert tiny_batch(tmp_path, rows, server, "--framing", "whole") == 1
    table = results(tmp_path / "out")
    assert [row["status"] for row in table] == ["done"] * 6 + ["failed"] and table[2]["name"] == "'=SUM(A1)"
    assert len(list((tmp_path / "out").glob("*.png"))) == 6 and not list(tmp_path.parent.glob("escape*"))
    with browser_page() as page:
        page.goto((tmp_path / "out/gallery.html").as_uri())
        page.locator("figure").first.wait_for()
        captions = page.locator("figcaption").all_inner_texts()
        assert "too small" in captions[0] and names[3] in "".join(captions) and page.title() != "x"
        page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")


def test_different_people_share_a_job_and_a_bad_one_fails_alone(server, tmp_path):
    rows = stock(tmp_path, 4, 1)
    Image.open(tmp_path / "people/p1.png").resize((150, 200)).save(tmp_path / "people/p1.png")
    with relayed(server) as relay:
        assert batch(tmp_path, rows, relay, "--batch", 4) == 0
    assert relay.jobs() == 1
    tryon = TryOn("demo", precision="fp32")
    for row in results(tmp_path / "out"):
        alone = tryon(*files_of(tmp_path, row), seed=int(row["seed"]), steps=2)
        assert gap(Image.open(tmp_path / "out" / row["file"]), alone).max() <= 3

    photo = bytearray((tmp_path / "people/p2.png").read_bytes())
    photo[100:200] = bytes(100)  # its ending is whole, so the dry run passes it
    (tmp_path / "people/p2.png").write_bytes(photo)
    assert batch(tmp_path, rows, server, "--batch", 4, "--steps", 1) == 1
    assert [row["status"] for row in results(tmp_path / "out")] == ["done", "done", "failed", "done"]


def test_parsing_neither_unloads_the_model_nor_fills_the_servers_disk(server, tmp_path):
    rows = [row | {"mask": "", "category": "upper"} for row in stock(tmp_path, 6, 1)]
    for index in range(6):
        example(1).person.resize((96 + 3 * index, 128 + 4 * index)).save(tmp_path / f"people/p{index}.png")
    loads, files = server.log().count("Try-on checkpoint demo"), set(server.folder.glob("temp/*"))
    assert tiny_batch(tmp_path, rows, server) == 0
    assert server.log().count("Try-on checkpoint demo") <= loads + 1
    assert set(server.folder.glob("temp/*")) == files


def test_one_cancelled_parse_does_not_fail_the_persons_rows(server, tmp_path, monkeypatch):
    rows = [row | {"mask": "", "category": "upper"} for row in stock(tmp_path, 1, 3)]
    example(1).person.save(tmp_path / "people/p0.png")
    real = Server.run

    def cancelled(*arguments):
        monkeypatch.setattr(Server, "run", real)
        raise JobFailed("Someone cancelled the job.")

    monkeypatch.setattr(Server, "run", cancelled)
    assert tiny_batch(tmp_path, rows, server) == 0


@pytest.mark.skipif(os.name == "nt", reason="on Windows, a LoRA that ComfyUI has loaded cannot be replaced")
def test_a_new_lora_under_the_same_name_is_a_change(server, tmp_path):
    graph, lora = shipped("ksampler_lora"), load_file(server.folder / "models/loras/lora.safetensors")
    inputs_of(graph, "KSampler")["steps"] = 2
    inputs_of(graph, "LoraLoaderModelOnly")["lora_name"] = "changing.safetensors"
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    command = ["batch", str(write_sheet(tmp_path, stock(tmp_path, 1, 1))), f"--workflow={tmp_path}/mine.json"]
    jobs, made = [], []
    for factor in (1, 1, 99):
        save_file(
            {key: factor * value for key, value in lora.items()}, server.folder / "models/loras/changing.safetensors"
        )
        with relayed(server) as relay:
            assert main([*command, f"--out={tmp_path}/out", f"--server={relay.url}"]) == 0
        jobs.append(relay.jobs("KSampler"))
        made.append(Image.open(tmp_path / "out/p0__g0.png").copy())
    assert jobs == [1, 0, 1] and gap(made[0], made[2]).any()
