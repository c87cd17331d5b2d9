import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy.stats import ttest_1samp
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from recatvton_core import TryOn
from recatvton_core.demo.drawing import SIZE, UNSEEN
from recatvton_core.imaging.pairs import Framer
from recatvton_core.method.canvas import split
from recatvton_core.model.config import Architecture
from recatvton_core.terms import Size
from recatvton_train.cli.main import main
from recatvton_train.data.pairs import Pair
from recatvton_train.evaluation import distances, probing
from recatvton_train.evaluation.comparison import Estimate
from recatvton_train.evaluation.efficiency import count_flops
from support import datasets, pictures
from support.models import ROOT
from support.pictures import gap
from support.shop import stock, write_sheet

QUICK = ["--checkpoint", "demo", "--steps", "2", "--size", "48x64", "--device", "cpu", "--precision", "fp32"]


@pytest.fixture
def folders(tmp_path):
    for index in range(6):
        real = pictures.photo((192, 256), index)
        noisy = pictures.levels(real.resize((96, 128), Image.LANCZOS)) + np.random.default_rng(index).integers(
            -20, 20, (128, 96, 3)
        )
        datasets.put(real, tmp_path / f"real/{index}.png")
        datasets.put(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), tmp_path / f"generated/{index}.jpg")
        datasets.put(pictures.mask(), tmp_path / f"masks/{index}_mask.png")
    return tmp_path


def score(folder, capsys, metrics, *flags):
    code = main(
        ["score", f"--real={folder}/real", f"--generated={folder}/generated", "--json", f"--metrics={metrics}", *flags]
    )
    said = capsys.readouterr()
    assert code == 0 or not said.out
    return (json.loads(said.out) if code == 0 else None), said.err


def arrays(folder):
    """The references at the results' size, and the results."""
    return [
        np.stack([Image.open(path).resize((96, 128), Image.LANCZOS) for path in sorted((folder / kind).iterdir())])
        for kind in ("real", "generated")
    ]


def test_pixel_metrics_match_scikit_image(folders, capsys):
    scores, _ = score(folders, capsys, "ssim,psnr,garment_error", f"--masks={folders}/masks")
    real, generated = arrays(folders)
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    # torchmetrics scores the border on a mirrored picture, where scikit-image leaves it out.
    mirrored = (np.pad(each, ((0, 0), (5, 5), (5, 5), (0, 0)), "reflect") for each in (real, generated))
    assert scores["ssim"] == pytest.approx(
        np.mean([structural_similarity(a, b, **options) for a, b in zip(*mirrored, strict=True)]), abs=1e-4
    )
    assert scores["psnr"] == pytest.approx(np.mean(list(map(peak_signal_noise_ratio, real, generated))), abs=1e-3)
    assert scores["garment_error"] == pytest.approx(gap(real, generated)[:, 32:96, 24:72].mean(), abs=1e-3)


def test_colour_distance_between_greys(tmp_path, capsys):
    """Between two greys either side of L* = 50, CIEDE2000 is the difference in L*."""
    for kind, level in (("real", 109), ("generated", 129), ("masks", 255)):
        datasets.put(Image.new("L", SIZE, level), tmp_path / kind / "a.png")
    dark, light = (116 * ((level / 255 + 0.055) / 1.055) ** (2.4 / 3) - 16 for level in (109, 129))
    scores, _ = score(tmp_path, capsys, "garment_colour", f"--masks={tmp_path}/masks")
    assert scores["garment_colour"] == pytest.approx(light - dark, abs=0.01)


def test_set_distances_match_clean_fid_on_the_same_features():
    from cleanfid.fid import kernel_distance
    from scipy.linalg import sqrtm

    real, generated = np.random.default_rng(0).normal(size=(2, 300, 16)) * [[[1]], [[1.3]]] + [[[0]], [[0.2]]]
    first, second = np.cov(real.T), np.cov(generated.T)
    expected = ((real.mean(0) - generated.mean(0)) ** 2).sum() + np.trace(
        first + second - 2 * sqrtm(first @ second).real
    )
    assert distances.frechet(torch.tensor(real), torch.tensor(generated)) == pytest.approx(expected, rel=1e-6)
    assert distances.kernel(torch.tensor(real), torch.tensor(generated)) == pytest.approx(
        1000 * kernel_distance(real, generated), rel=1e-6
    )


class Inception(torch.nn.Module):
    """Has the real file's interface."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.AdaptiveAvgPool2d(16))

    def forward(self, x):
        return self.layers(x)


@pytest.fixture
def no_downloads(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    return tmp_path / "torch/hub/checkpoints"


def test_lpips_and_kid_match_their_own_packages_on_weights_of_the_real_format(folders, capsys, no_downloads):
    import lpips
    import torchvision
    from cleanfid import fid
    from cleanfid.inception_torchscript import InceptionV3W

    torch.manual_seed(0)
    no_downloads.mkdir(parents=True)
    torch.save(torchvision.models.squeezenet1_1().state_dict(), no_downloads / "squeezenet1_1-b8a52dc0.pth")
    torch.jit.script(Inception()).save(str(no_downloads / "inception-2015-12-05.pt"))
    scores, _ = score(folders, capsys, "lpips,kid")
    real, generated = arrays(folders)
    tensors = (torch.tensor(each).permute(0, 3, 1, 2) / 255 for each in (real, generated))
    assert scores["lpips"] == pytest.approx(
        lpips.LPIPS(net="squeeze")(*tensors, normalize=True).mean().item(), rel=1e-3
    )

    for index, pixels in enumerate(real):
        Image.fromarray(pixels).save(folders / f"real/{index}.png")
    network = InceptionV3W(str(no_downloads), download=False)
    found = [
        fid.get_files_features(sorted(map(str, (folders / kind).glob(pattern))), network, 0, device="cpu").astype(float)
        for kind, pattern in (("real", "*.png"), ("generated", "*.jpg"))
    ]
    assert scores["kid"] == pytest.approx(1000 * fid.kernel_distance(*found), rel=1e-3)


@pytest.mark.parametrize(("metric", "file"), [("lpips", "squeezenet1_1"), ("fid", "inception-2015")])
def test_missing_weights_are_an_error(folders, capsys, no_downloads, metric, file):
    scores, said = score(folders, capsys, f"ssim,{metric}")
    assert scores is None and file in said and str(no_downloads) in said


def test_dino_on_the_real_weights_flags_a_small_sample(folders, capsys):
    apart, said = score(folders, capsys, "dino")
    assert "6 pictures are too few" in said
    shutil.rmtree(folders / "generated")
    shutil.copytree(folders / "real", folders / "generated")
    assert abs(score(folders, capsys, "dino")[0]["dino"]) < 0.01 * apart["dino"]


def test_a_partial_folder_is_refused_with_counts(folders, capsys):
    (folders / "generated/0.jpg").unlink()
    (folders / "generated/1.jpg").rename(folders / "generated/stray.jpg")
    scores, said = score(folders, capsys, "ssim")
    assert scores is None and "2 missing (0, 1), 1 extra (stray)" in said


def test_generate_resumes_splits_and_keeps_to_one_protocol(tmp_path, capsys, vae_path):
    command = ["generate", "drawn", "--limit", "3", "--format", "png", *QUICK, "--out"]
    assert main([*command, str(tmp_path / "one")]) == 0
    kept, lost = (tmp_path / f"one/pasted/00000{index}.png" for index in (0, 1))
    stamp, before = kept.stat().st_mtime_ns, Image.open(lost).copy()
    lost.unlink()
    assert main([*command, str(tmp_path / "one")]) == 0
    assert kept.stat().st_mtime_ns == stamp and gap(Image.open(lost), before).max() <= 1
    assert main([*command, str(tmp_path / "one"), "--seed", "1"]) == 1
    assert "seed was 0 and is 1" in capsys.readouterr().err
    save_file({name: value.half() for name, value in load_file(vae_path).items()}, tmp_path / "vae.safetensors")
    assert main([*command, str(tmp_path / "one"), "--vae", str(tmp_path / "vae.safetensors")]) == 1
    assert "vae_sha256 was" in capsys.readouterr().err

    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*launch, "-m", "train", *command, tmp_path / "two"], cwd=ROOT, check=True)
    for path in (tmp_path / "one/raw").iterdir():
        assert gap(Image.open(path), Image.open(tmp_path / "two/raw" / path.name)).max() <= 1


def test_evaluate_reports_each_category_beside_the_published_rows(tmp_path):
    data = datasets.dresscode(tmp_path / "data")
    assert main(["evaluate", str(data), "--out", str(tmp_path), "--metrics", "ssim,garment_error,dino", *QUICK]) == 0
    report = json.loads((tmp_path / "report.json").read_bytes())
    whole, *categories = report["scores"].values()
    assert len(categories) == 3 and categories[2]["Re-CatVTON (published)"]["paired fid"] == 6.45
    pasted, raw = whole["this run, with paste-back"], whole["this run, without paste-back"]
    assert pasted["paired ssim"] > raw["paired ssim"] and "unpaired dino" in raw and "unpaired ssim" not in raw
    assert raw["paired ssim"] == pytest.approx(
        np.mean([each["this run, without paste-back"]["paired ssim"] for each in categories])
    )
    assert report["versions"]["torch"] in torch.__version__ and report["warning"]
    assert "(published)" in (tmp_path / "report.md").read_text("utf-8") and (tmp_path / "extremes.png").exists()


def test_a_comparison_gives_a_verdict_and_warns_of_pairs_that_were_trained_on(tmp_path, capsys):
    data, cache, run = datasets.viton_hd(tmp_path, 4), str(tmp_path / "cache"), tmp_path / "run"
    assert main(["prepare", str(data), "--limit", "2", "--size", "96x128", "--no-checks", "--out", cache]) == 0
    ruinous = ["--init", "demo", "--steps", "2", "--batch", "2", "--learning-rate", "0.02", *datasets.QUIET]
    assert main(["fit", cache, "--out", str(run), *ruinous]) == 0
    flags = ["--split", "train", "--steps", "2", "--metrics", "garment_error,garment_features", f"--out={tmp_path}/out"]
    assert main(["evaluate", *flags, "--checkpoint", "demo", str(run / "model.safetensors"), str(data)]) == 0
    assert "2-run-model is worse than 1-demo in garment_error, garment_features" in capsys.readouterr().out
    report = json.loads((tmp_path / "out/report.json").read_bytes())
    (warning,) = report["warnings"]
    assert "photo of 2 of the 4" in warning and (tmp_path / "out/paired.png").exists()
    before, after = (each["garment_error"][0] for each in report["scores"].values())
    assert report["differences"]["2-run-model"]["garment_error"][0] == pytest.approx(after - before)


def test_an_interval_is_students():
    values = np.random.default_rng(0).normal(size=9)
    low, high = ttest_1samp(values, 0).confidence_interval()
    assert Estimate.of(values) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_blur_lowers_the_error_but_not_the_perceptual_distances(tmp_path, capsys):
    stripes = Image.fromarray(np.tile(np.repeat(np.uint8([40, 200]), 4), (128, 12)))
    datasets.put(stripes, tmp_path / "real/a.png")
    datasets.put(pictures.mask(), tmp_path / "masks/a.png")
    found = []
    for result in (Image.fromarray(np.roll(stripes, 3, axis=1)), Image.new("L", SIZE, 120)):
        datasets.put(result, tmp_path / "generated/a.png")
        found.append(
            score(tmp_path, capsys, "garment_error,garment_features,garment_detail", f"--masks={tmp_path}/masks")[0]
        )
    assert [found[1][name] < found[0][name] for name in found[0]] == [True, False, False]


def test_flops_agree_with_the_paper():
    flops = count_flops(Architecture(), Size(384, 512))
    assert flops["GFLOPs without attention products"] == pytest.approx(973.99, rel=0.01)
    assert flops["GFLOPs"] == pytest.approx(1249, rel=0.01)


def test_ablate_trains_three_rows_and_scores_four(tmp_path):
    command = [
        "ablate",
        str(datasets.random_cache(tmp_path / "cache")),
        "drawn",
        "--out",
        str(tmp_path),
        *datasets.TINY,
        *datasets.QUIET,
    ]
    command += [
        "--steps",
        "2",
        "--batch",
        "2",
        "--limit",
        "1",
        "--seeds",
        "2",
        "--sampling",
        "turbo",
        "--metrics",
        "psnr",
    ]
    assert main(command) == 0
    results = json.loads((tmp_path / "ablation.json").read_bytes())
    assert len(list(tmp_path.glob("models/*/model.safetensors"))) == 3
    assert len({value for row in results["table"].values() for value in row["paired psnr"]}) == 8
    assert results["sweep"]["Re-CatVTON"]["2.5"] == results["table"]["+ GT injection"]
    assert (tmp_path / "sweep-plot.png").exists() and (tmp_path / "sweep-grid.png").exists()
    assert main([*command, "--steps", "3"]) == 1
    datasets.random_cache(tmp_path / "cache", count=11)
    assert main(command) == 1


def test_the_probe_sees_points_attend_to_their_own_part_of_the_garment(tmp_path):
    example = Pair("", UNSEEN, UNSEEN, UNSEEN, "upper").framed(Framer(SIZE))
    noise, maps = probing.attend(TryOn("demo"), example, [(0.5, 0.38), (0.5, 0.7)], 500)
    assert noise.shape == (1, 4, 16, 12) and torch.allclose(maps.sum((1, 2)), torch.ones(2))
    rows = split(maps)[1].sum(2)
    chest, hem = (rows / rows.sum(1, keepdim=True)) @ torch.arange(16.0)
    assert chest < hem
    assert main(["probe", "drawn", "--checkpoint", "demo", "--out", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"noise.png", "attention.png"}


def test_one_checkpoint_on_a_sheet_of_nothing_but_photos(tmp_path):
    sheet = write_sheet(tmp_path, [row | {"mask": ""} for row in stock(tmp_path, 1, 1)])
    assert main(["evaluate", str(sheet), "--out", str(tmp_path / "report"), "--metrics", "psnr", *QUICK]) == 0
    assert [path.name for path in (tmp_path / "report/paired/garments").iterdir()] == ["line-000002.jpg"]
