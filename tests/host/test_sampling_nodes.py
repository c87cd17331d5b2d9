import time

import pytest
import torch
from safetensors.torch import load_file, save_file

from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.saving import save_checkpoint
from recatvton_core.imaging.pixels import to_pixels
from recatvton_core.speed.cpu import has_fast_bf16
from support import pictures
from support.graphs import SAMPLER_INPUTS, latents, try_on, with_model, with_stock_sampler
from support.host import Host, HostError, node, shipped
from support.models import RUNS, SMALL, TRACES, error, traces


def standalone(small, host, recipe="recatvton", **sampling):
    person, garment, mask = (host.folder / "input" / f"{name}.png" for name in ("person", "garment", "mask"))
    images = small.inputs(person, garment, mask, size=(48, 64))
    condition = small.generator.encode(*(to_pixels([image]) for image in images))
    return small.generator.sample(condition, Card(recipe).sampling(**{"reuse": "off"} | sampling), [7])


@pytest.mark.parametrize("run", [run for run in RUNS if run != "unipc_30"])
def test_matches_the_authors_pipeline(host, run):
    graph = try_on(positive=["positive", 0], negative=["negative", 0], **RUNS[run])
    graph["encode"]["inputs"] |= {"width": 96, "height": 128}
    for index, sign in enumerate(("positive", "negative")):
        graph[sign] = node("ProbeTraceInputs", conditioning=["encode", index], path=str(TRACES))
    assert error(latents(host, graph), traces()[f"{run}.result"]) < 1e-4


@pytest.mark.parametrize("preset", ["paper", "fast", "turbo"])
def test_a_seed_gives_the_standalone_latents_alone_or_in_a_batch(host, small, preset):
    expected, graph = standalone(small, host, preset=preset), try_on(preset=preset)
    assert error(latents(host, graph), expected) < 1e-4
    graph["other"] = node("LoadImage", image=host.put("other.png", pictures.garment(colour=(0, 99, 0))))
    graph["both"] = node("ImageBatch", image1=["other", 0], image2=["garment", 0])
    graph["encode"]["inputs"]["garment"] = ["both", 0]
    batch = latents(host, graph)
    assert error(batch[1:], expected) < 1e-4 < error(batch[:1], expected)


@pytest.mark.parametrize(("sampler", "tolerance"), [("ddpm", 1e-4), ("euler", 1e-4), ("unipc", 0.05)])
def test_other_samplers(host, small, sampler, tolerance):
    settings = {"sampler": sampler, "steps": 20}
    assert error(latents(host, try_on(**settings)), standalone(small, host, **settings)) < tolerance


def test_reuse_is_the_same_as_from_python(host, small):
    expected = standalone(small, host, steps=12, reuse="on")
    assert error(latents(host, try_on(steps=12, reuse="on")), expected) < 1e-4
    assert error(latents(host, try_on(steps=12, reuse="auto")), expected) > 1e-4  # random weights fail the check


def test_guidance_and_eta_are_the_presets_unless_a_number_is_given(host, small):
    own = latents(host, try_on(steps=3, guidance="preset", eta="preset"))
    assert error(own, standalone(small, host, steps=3)) < 1e-4
    graph = try_on(steps=3, guidance=["number", 0], eta="0") | {"number": node("PrimitiveFloat", value=4.0)}
    assert error(latents(host, graph), standalone(small, host, steps=3, guidance=4, eta=0)) < 1e-4
    with pytest.raises(HostError, match="guidance must be a number"):
        host.run(try_on(guidance="high"))


def test_a_node_that_changes_guidance_takes_effect(host):
    plain = latents(host, try_on(steps=4))
    none, much = (with_model(try_on(steps=4), "RescaleCFG", multiplier=each) for each in (0.0, 1.0))
    assert error(latents(host, none), plain) < 1e-3 < error(latents(host, much), plain)
    much["sample"]["inputs"]["reuse"] = "on"
    with pytest.raises(HostError, match="Reuse cannot run"):
        host.run(much)


def test_a_processor_with_bf16_uses_it_unless_the_user_chose(host, tmp_path, vae_path):
    graph = shipped("demo")
    sampler = next(key for key, each in graph.items() if each["class_type"] == "ReCatSampler")
    graph["state"] = node("ProbeState", model=graph[sampler]["inputs"]["model"], after=[sampler, 0])
    graph[sampler]["inputs"] |= {"steps": 4, "reuse": "on"}
    with Host(tmp_path, vae_path, "--cpu") as plain:
        runs = [(each, each.run(graph)) for each in (host, plain)]
        chosen, default = (
            each.images(next(out for out in outputs.values() if out.get("images", [{}])[0].get("type") == "output"))[0]
            for each, outputs in runs
        )
        assert "slower way" not in plain.log()
    assert [outputs["state"]["state"][0]["dtype"] == "torch.bfloat16" for _, outputs in runs] == [
        False,
        has_fast_bf16(),
    ]
    assert pictures.gap(chosen, default).mean() < 1


def test_the_switches_give_catvton(host, small):
    graph = try_on(steps=5, gt_injection="off", garment_free_cfg="off")
    assert error(latents(host, graph), standalone(small, host, "catvton", steps=5)) < 1e-4


def test_the_stock_sampler_and_zero_out(host):
    """At a high noise level the stock schedule is the `fast` preset's but for its spacing, so they end close."""
    graph = with_stock_sampler(try_on(), steps=40, sampler_name="dpmpp_2m")
    stock = latents(host, graph)
    assert error(stock, latents(host, try_on(preset="fast", steps=40))) < 0.02
    graph["zero"] = node("ConditioningZeroOut", conditioning=["encode", 0])
    graph["sample"]["inputs"]["negative"] = ["zero", 0]
    assert error(latents(host, graph), stock) < 1e-6


def test_a_run_split_in_two_stages(host):
    def stage(start, end, source, first):
        settings = {"noise_seed": 7, "steps": 6, "cfg": 2.5, "sampler_name": "euler", "scheduler": "ddim_uniform"}
        on = "enable" if first else "disable"
        return node(
            "KSamplerAdvanced",
            **SAMPLER_INPUTS | settings,
            latent_image=source,
            start_at_step=start,
            end_at_step=end,
            add_noise=on,
            return_with_leftover_noise=on,
        )

    whole = try_on() | {"sample": stage(0, 99, ["encode", 2], True)}
    halves = try_on() | {"first": stage(0, 3, ["encode", 2], True), "sample": stage(3, 99, ["first", 0], False)}
    assert error(latents(host, halves), latents(host, whole)) < 1e-4


def test_low_denoise_starts_from_the_person_or_is_refused(host):
    graph = with_stock_sampler(try_on(), denoise=0.02, steps=1)
    with pytest.raises(HostError, match="start_from_person"):
        host.run(graph)
    graph["encode"]["inputs"]["start_from_person"] = True
    start = latents(host, graph | {"split": node("LatentSplit", latent=["encode", 2])})
    assert error(latents(host, graph), start) < 0.3


@pytest.fixture(scope="module")
def lora(host):
    """A kohya-named LoRA, and a checkpoint with it merged by hand."""
    checkpoint, generator, tensors = open_checkpoint(SMALL), torch.Generator().manual_seed(0), {}
    weights = checkpoint.read()
    for name, weight in weights.items():
        if name.endswith(("to_q.weight", "to_v.weight", "net.2.weight", "upsamplers.0.conv.weight")):
            down = 0.2 * torch.randn(2, *weight.shape[1:], generator=generator)
            up = 0.2 * torch.randn(len(weight), 2, *[1] * (weight.ndim - 2), generator=generator)
            key = "lora_unet_" + name.removesuffix(".weight").replace(".", "_")
            tensors |= {f"{key}.lora_down.weight": down, f"{key}.lora_up.weight": up}
            weights[name] = weight + (up.flatten(1) @ down.flatten(1)).view(weight.shape)
    save_file(tensors, host.folder / "models/loras/test.safetensors")
    card = open_checkpoint(host.folder / "models/recatvton/small.safetensors").card
    save_checkpoint(host.folder / "models/checkpoints/merged.safetensors", weights, checkpoint.architecture, card)
    return with_model(try_on(steps=4), "LoraLoaderModelOnly", lora_name="test.safetensors", strength_model=1.0)


def test_the_stock_lora_loader(host, lora):
    plain = latents(host, try_on(steps=4))
    merged = latents(host, try_on(steps=4) | {"model": node("ReCatLoader", checkpoint="merged.safetensors")})
    assert error(latents(host, lora), merged) < 1e-4 < 1e-2 < error(plain, merged)
    lora["model"]["inputs"]["strength_model"] = 0.0
    assert error(latents(host, lora), plain) < 1e-6
    lora["model"]["inputs"]["strength_model"] = 1.0

    partly = lora | {"partly": node("ProbeLoadPartly", model=["model", 0])}
    partly["sample"] = node("ReCatSampler", **lora["sample"]["inputs"] | {"model": ["partly", 0]})
    outputs = host.run(partly | {"state": node("ProbeState", model=["partly", 0], after=["sample", 0])})
    assert outputs["state"]["state"][0]["partly_loaded"]
    assert error(load_file(outputs["out"]["path"][0])["samples"] * 0.18215, merged) < 1e-4


def test_fp8_weights(host):
    graph = try_on(steps=4) | {"model": node("ReCatLoader", checkpoint="small.safetensors", weights="fp8")}
    assert 1e-4 < error(latents(host, graph), latents(host, try_on(steps=4))) < 0.15


def test_the_model_is_managed_and_takes_the_fast_path(host):
    graph = try_on(steps=3) | {"state": node("ProbeState", model=["model", 0], after=["sample", 0])}
    (state,) = host.run(graph)["state"]["state"]
    assert state["managed"] and not state["diffusers"]
    assert state["flags"] == [False, "highest"]
    assert state["kernels"] != "Kernels" or not torch.backends.cpu.get_cpu_capability().startswith("AVX")


def test_patches_that_would_be_ignored_are_refused(host):
    with pytest.raises(HostError, match="does not support output_block_patch"):
        host.run(with_model(try_on(steps=1), "FreeU", b1=1.1, b2=1.2, s1=0.9, s2=0.2))


def test_non_finite_latents_are_an_error(host):
    key = "lora_unet_conv_out"
    broken = {
        f"{key}.lora_down.weight": torch.full((1, 16, 3, 3), torch.nan),
        f"{key}.lora_up.weight": torch.ones(4, 1, 1, 1),
    }
    save_file(broken, host.folder / "models/loras/broken.safetensors")
    graph = with_model(try_on(steps=1), "LoraLoaderModelOnly", lora_name="broken.safetensors", strength_model=1.0)
    for sampler in (graph, with_stock_sampler(graph)):
        with pytest.raises(HostError, match="NaN or infinite"):
            host.run(sampler)


def test_cancel_leaves_the_model_unharmed(host):
    before, known = latents(host, try_on(steps=2)), len(host.log())
    job = host.submit(try_on(steps=500))
    deadline = time.monotonic() + 120
    while "/500" not in host.log()[known:]:
        assert time.monotonic() < deadline, host.log()[-2000:]
        time.sleep(0.01)
    host.call("/interrupt", {})
    assert host.wait(job)["status"]["messages"][-1][0] == "execution_interrupted"
    assert "500/500" not in host.log()[known:]
    host.run(try_on(steps=3))  # so that the next is not answered from the host's cache
    assert torch.equal(latents(host, try_on(steps=2)), before)


def test_a_new_seed_reloads_and_encodes_nothing(host):
    host.run(try_on(steps=1))
    messages = dict(host.wait(host.submit(try_on(steps=1, seed=8)))["status"]["messages"])
    assert {"load", "model", "encode"} <= set(messages["execution_cached"]["nodes"])


def test_60_runs_do_not_grow_the_hosts_memory(host):
    def memory_after(runs):
        for run in runs:
            graph = try_on(steps=1, seed=run)
            graph["encode"]["inputs"] |= {"width": 16, "height": 16, "garment": ["plain", 0]}
            graph["plain"] = node("EmptyImage", width=600, height=800, batch_size=1, color=run * 9999)
            host.run(graph)
        state = host.run(graph | {"state": node("ProbeState", model=["model", 0], after=["sample", 0])})
        return state["state"]["state"][0]["memory"]

    # Each run's garment is 5.8 MB, so keeping any copy of it would add hundreds.
    assert -memory_after(range(15)) + memory_after(range(15, 75)) < 80e6
