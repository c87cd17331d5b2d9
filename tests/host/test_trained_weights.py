import shutil
import subprocess
import sys

from support.datasets import QUIET, random_cache
from support.graphs import latents, try_on, with_model
from support.host import node
from support.models import ROOT, SMALL, error


def test_a_trained_lora_and_its_merged_model_agree_in_the_host(host, tmp_path):
    flags = [
        "--init",
        SMALL,
        "--mode",
        "lora",
        "--lora-rank",
        "4",
        "--batch",
        "2",
        "--steps",
        "3",
        "--learning-rate",
        "0.03",
    ]
    subprocess.run(
        [sys.executable, "-m", "train", "fit", random_cache(tmp_path / "cache"), "--out", tmp_path, *flags, *QUIET],
        cwd=ROOT,
        check=True,
    )
    shutil.copy(tmp_path / "lora.safetensors", host.folder / "models/loras/trained.safetensors")
    shutil.copy(tmp_path / "model.safetensors", host.folder / "models/recatvton/trained.safetensors")
    graph = try_on(steps=3)
    merged = latents(host, graph | {"model": node("ReCatLoader", checkpoint="trained.safetensors")})
    patched = latents(
        host, with_model(graph, "LoraLoaderModelOnly", lora_name="trained.safetensors", strength_model=1.0)
    )
    assert error(patched, merged) < 1e-4 < 1e-2 < error(latents(host, graph), merged)
