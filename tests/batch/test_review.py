"""The morning after: flags, rejects, retakes and reruns, on a real server."""

import json
import shutil

import torch
from PIL import Image
from safetensors.torch import save_file

from recatvton_core import TryOn
from recatvton_core.batch import makers
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.saving import save_checkpoint
from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import UNSEEN, draw, example
from recatvton_core.inspecting.verdict import OTHER_COLOUR, Verdict
from support import pictures
from support.browser import browser_page
from support.host import inputs_of, node, shipped
from support.shop import batch, relayed, results, stock, tiny_batch, write_sheet


def test_a_wrong_flag_loses_nothing_and_the_right_one_makes_nothing(server, tmp_path, capsys):
    rows, out = stock(tmp_path, 1, 2), tmp_path / "out"
    assert tiny_batch(tmp_path, rows, server) == 0
    pictures.photo().save(out / "p0__g0.png")
    before = {path.name: path.read_bytes() for path in out.glob("*.png")}
    assert tiny_batch(tmp_path, rows, server, "--steps", 1, "--dry-run") == 0
    assert "make 2 and keep 0. 2 of those" in capsys.readouterr().out
    assert tiny_batch(tmp_path, rows, server, "--checkpoint", "VITON-HD-1024", "--dry-run") == 0
    assert "has yet to download weights for VITON-HD-1024" in capsys.readouterr().out
    (tmp_path / "typed.txt").write_text("p0__g0.jpg")
    for file, advice in (("typed.txt", "--format"), ("rejects.csv", "downloads")):
        assert tiny_batch(tmp_path, rows, server, "--rejects", tmp_path / file, "--dry-run") == 1
        assert advice in capsys.readouterr().err
    with relayed(server, lambda method, path: 403 if path == "/prompt" else None) as refusing:
        assert tiny_batch(tmp_path, rows, refusing, "--steps", 1) == 1
    assert {path.name: path.read_bytes() for path in out.glob("*.png")} == before

    assert tiny_batch(tmp_path, rows, server, "--steps", 1) == 0
    with relayed(server) as relay:  # the default preset resolves to `paper`
        assert tiny_batch(tmp_path, rows, relay, "--preset", "paper") == 0
    assert relay.jobs() == 0 and {path.name: path.read_bytes() for path in out.glob("*.png")} == before


def test_weights_replaced_under_a_released_name_in_mid_run(server, tmp_path, capsys):
    rows, demo = stock(tmp_path, 1, 1), open_checkpoint("demo")
    path = server.folder / "models/recatvton/VITON-HD-512/diffusion_pytorch_model.safetensors"

    def install(factor):
        weights = {name: factor * value for name, value in demo.read().items()}
        save_checkpoint(path, weights, demo.architecture, demo.card)

    install(1)
    flags = ("--checkpoint", "VITON-HD-512", "--no-cut-out")
    with relayed(server, lambda method, at: install(0.9) if at == "/prompt" else None) as relay:
        assert tiny_batch(tmp_path, rows, relay, *flags) == 1
    assert "replaced during the run" in capsys.readouterr().err and not list(tmp_path.glob("out/*.png"))
    made = []
    for factor in (0.9, 1):
        install(factor)
        assert tiny_batch(tmp_path, rows, server, *flags) == 0
        made.append((tmp_path / "out/p0__g0.png").read_bytes())
    assert made[0] != made[1]


def test_a_renumbered_workflow_makes_nothing_again_and_an_untouched_photo_is_flagged(server, tmp_path):
    rows, graph = stock(tmp_path, 1, 1), shipped("painted_mask")
    save = inputs_of(graph, "SaveImage")
    person = inputs_of(graph, "GarmentConcatEncode")["person"]
    graph["undo"] = node("ImageBlend", image1=person, image2=save["images"], blend_factor=0.0, blend_mode="normal")
    save["images"], jobs = ["undo", 0], []
    for text in (json.dumps(graph), json.dumps(graph).replace('"undo"', '"99"')):
        (tmp_path / "mine.json").write_text(text)
        with relayed(server) as relay:
            assert batch(tmp_path, rows, relay, "--workflow", tmp_path / "mine.json") == 0
        jobs.append(relay.jobs())
    assert jobs == [1, 0] and results(tmp_path / "out")[0]["flags"] == "The old garment is still there."


def test_doubts_are_flags_and_bad_rows_are_reported(server, tmp_path):
    (row,) = stock(tmp_path, 1, 1)
    crowd = Image.new("RGB", (240, 128), example(1).person.getpixel((0, 0)))
    crowd.paste(example(1).person, (0, 0))
    crowd.paste(example(1).person.resize((90, 120)), (140, 8))
    crowd.save(tmp_path / "crowd.png")
    rows = [
        row | {"name": "good", "status": "new", "note": "=1+1"},
        row | {"name": "two", "person": "crowd.png", "mask": "", "category": "upper"},
        row | {"name": "trousers", "category": "lower"},
        row | {"name": "gone", "garment": "gone.png"},
        row | {"seed": "x"},
    ]
    assert batch(tmp_path, rows, server, "--skip-bad-rows", "--preset", "turbo", "--steps", 7) == 1
    good, two, trousers, gone, unread = results(tmp_path / "out")
    assert (good["status"], good["flags"], good["person"]) == ("done", "", "../people/p0.png")
    assert (good["status (sheet)"], good["note"]) == ("new", "'=1+1")
    assert "people. Dressing number 1" in two["flags"] and "upper garments only" in trousers["flags"]
    assert gone["status"] == unread["status"] == "failed" and "gone.png" in gone["error"] and "seed" in unread["error"]


def test_retakes_keep_the_best_and_are_not_tried_twice(server, tmp_path, monkeypatch, capsys):
    rows, real, mismatches, seeds = stock(tmp_path, 1, 1), makers.FramingHere.make, iter([5, 3, 4, 0.5]), []

    def planted(maker, server, items, pool):
        seeds.append(str(items[0].seed))
        mismatch = next(mismatches)
        verdict = Verdict([OTHER_COLOUR] if mismatch > 1 else [], mismatch)
        return [result._replace(verdict=verdict) for result in real(maker, server, items, pool)]

    monkeypatch.setattr(makers.FramingHere, "make", planted)
    for retakes, tried, best, flags in ((2, 3, 1, OTHER_COLOUR), (2, 3, 1, OTHER_COLOUR), (9, 4, 3, "")):
        assert batch(tmp_path, rows, server, "--retakes", retakes) == 0
        (row,) = results(tmp_path / "out")
        assert (len(set(seeds)), row["seed"], row["flags"]) == (tried, seeds[best], flags)
        assert batch(tmp_path, rows, server, "--retakes", 3, "--dry-run") == 0
        forecast = "keep 0. It would retake 1 flagged picture" if flags else "make 0 and keep 1."
        assert forecast in capsys.readouterr().out
    assert len(list(tmp_path.glob("out/*.png"))) == 1


def test_a_top_and_a_bottom_in_one_row_and_in_one_call(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stock(tmp_path, 1, 2)
    example(1).person.save("me.png")
    row = {"person": "me.png", "garment": "garments/g0.png", "bottom": "garments/g1.png", "seed": 3}
    assert batch(tmp_path, [row, row | {"bottom": ""}], server, "--no-checks") == 0
    both, top = (Image.open(tmp_path / "out" / each["file"]) for each in results(tmp_path / "out"))
    assert pictures.gap(both, top)[:50].max() <= 3 < 20 < pictures.gap(both, top)[100:].max()
    command = "tryon --checkpoint demo --precision fp32 --steps 2 --seed 3 --person me.png --out one.png"
    assert main([*command.split(), "--garment", row["garment"], "--bottom", row["bottom"]]) == 0
    assert pictures.gap(Image.open("one.png"), both).mean() < 1


def test_search_reject_and_remake_in_a_browser(server, tmp_path):
    rows, out = stock(tmp_path, 1, 3), tmp_path / "out"
    rows[1] |= {"name": "Größe #2", "colour": "<b>Petrol</b>"}
    early = []
    with relayed(
        server, lambda method, path: path == "/prompt" and early.append((out / "gallery.html").exists())
    ) as relay:
        assert tiny_batch(tmp_path, rows, relay) == 0
    first = results(out)
    with browser_page((390, 800)) as page:
        page.goto((out / "gallery.html").as_uri())
        page.fill("#search", "<b>PETROL")
        assert all(early) and page.locator("figure").count() == 1
        page.click("figure .pictures")
        assert "<b>Petrol</b>" in page.inner_text("dialog") and page.locator("b").count() == 0
        page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
        assert page.locator("dialog img").count() == 3 and page.evaluate("document.body.scrollWidth") <= 390
        page.keyboard.press("r")
        page.click("#close")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "rejects.csv")

        jobs = []
        for flags in (["--rejects", tmp_path / "rejects.csv"],) * 2 + ([],):
            with relayed(server) as relay:
                assert tiny_batch(tmp_path, rows, relay, *flags) == 0
            jobs.append(relay.jobs())
        assert jobs == [1, 0, 0] and [path.name for path in (out / "rejected").iterdir()] == [first[1]["file"]]
        assert [old["seed"] == new["seed"] for old, new in zip(first, results(out), strict=True)] == [True, False, True]
        page.get_by_text("Save rejects (0)").wait_for()  # the open page has found the new take
        page.fill("#search", "")
        page.select_option("#status", "remade")
        assert page.locator("figure").count() == 1 and "Größe #2" in page.inner_text("figure")

        Image.new("RGB", (96, 128), "red").save(out / first[0]["file"])
        assert tiny_batch(tmp_path, rows, server) == 0
        page.goto((shutil.move(out, tmp_path / "unzipped") / "gallery.html").as_uri())
        thumbnail = page.locator("figure", has_text="line 2:").locator("img[alt=result]").get_attribute("src")
    assert Image.open(tmp_path / "unzipped" / thumbnail).getpixel((9, 9))[1] < 9


def test_check_tells_true_pairs_from_wrong_and_spoiled_ones(tmp_path, capsys):
    stock(tmp_path, 1, 1)
    figure = draw(UNSEEN)
    figure.garment.save(tmp_path / "own.png")
    for name, fill in (("blank", Image.new("RGB", (96, 128), "grey")), ("noise", pictures.noise((96, 128)))):
        Image.composite(fill, figure.person, figure.mask).save(tmp_path / f"{name}.png")
    row = {"person": "people/p0.png", "garment": "own.png", "category": "upper"}
    spoiled = [row | {"person": f"{name}.png", "mask": "masks/p0.png"} for name in ("blank", "noise")]
    rows = [row, row | {"garment": "garments/g0.png"}, *spoiled, row | {"person": "own.png"}, row | {"person": "x.png"}]
    assert main(["check", str(write_sheet(tmp_path, rows)), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [entry["line"] for entry in found] == [2, 3, 4, 5, 6, 7] and found[0]["flags"] == []
    for entry, word in zip(found[1:], ("another", "blank", "noise", "No one", "cannot be read"), strict=True):
        assert word in entry["flags"][0]


def test_the_node_picks_the_take_that_wears_the_garment(server):
    takes = [server.put(f"take{top}.png", draw(UNSEEN, UNSEEN + top).person) for top in (5, 0, 7)]
    graph = {name: node("LoadImage", image=name) for name in (*takes, server.put("own.png", draw(UNSEEN).garment))}
    graph |= {
        "two": node("ImageBatch", image1=[takes[0], 0], image2=[takes[1], 0]),
        "all": node("ImageBatch", image1=["two", 0], image2=[takes[2], 0]),
        "best": node("ReCatPickBest", takes=["all", 0], garment=["own.png", 0]),
        "show": node("PreviewImage", images=["best", 0]),
    }
    (best,) = server.images(server.run(graph)["show"])
    assert pictures.gap(best, draw(UNSEEN).person).max() == 0


def test_a_lora_by_flag_is_applied_as_by_tryon_and_is_a_change(server, tmp_path):
    rows, lora = stock(tmp_path, 1, 1), server.folder / "models/loras/strong.safetensors"
    down, up = torch.full((1, 96, 3, 3), 0.01), torch.ones(4, 1, 1, 1)
    save_file({"lora_unet_conv_out.lora_down.weight": down, "lora_unet_conv_out.lora_up.weight": up}, lora)
    made = []
    for flags in ([], ["--lora", "strong.safetensors:0.1"]):
        assert batch(tmp_path, [rows[0] | {"seed": 1}], server, "--no-checks", *flags) == 0
        made.append(Image.open(tmp_path / "out/p0__g0.png").copy())
    files = (tmp_path / rows[0][role] for role in ("person", "garment", "mask"))
    expected = TryOn("demo", lora=f"{lora}:0.1", precision="fp32")(*files, seed=1, steps=2)
    assert pictures.gap(made[1], expected).max() <= 3 < pictures.gap(*made).max()
