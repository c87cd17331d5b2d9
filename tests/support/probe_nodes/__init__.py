"""Nodes that let the tests put exact tensors into a real ComfyUI and read its state."""

import gc
import sys
import uuid

import comfy.model_management
import folder_paths
import psutil
import safetensors.torch
import torch


def probe(required, outputs=()):
    def make(function):
        members = {
            "INPUT_TYPES": classmethod(lambda cls: {"required": {name: (kind,) for name, kind in required.items()}}),
            "RETURN_TYPES": outputs,
            "FUNCTION": "run",
            "OUTPUT_NODE": not outputs,
            "run": staticmethod(function),
        }
        NODE_CLASS_MAPPINGS[function.__name__] = type(function.__name__, (), members)

    return make


NODE_CLASS_MAPPINGS = {}


@probe({"conditioning": "CONDITIONING", "path": "STRING"}, ("CONDITIONING",))
def ProbeTraceInputs(conditioning, path):
    traces = safetensors.torch.load_file(path)
    ((keep, values),) = conditioning
    condition = values["recat_condition"]._make(traces[name] for name in ("masked_person", "mask", "garment"))
    return ([[keep, {"recat_condition": condition}]],)


@probe({"latent": "LATENT"})
def ProbeLatent(latent):
    path = f"{folder_paths.get_output_directory()}/{uuid.uuid4().hex}.safetensors"
    folder_paths.get_save_image_path("probe", folder_paths.get_output_directory())
    safetensors.torch.save_file({"samples": latent["samples"].contiguous()}, path)
    return {"ui": {"path": [path]}}


@probe({"model": "MODEL"}, ("MODEL",))
def ProbeLoadPartly(model):
    """Make the host's own patcher leave most layers offloaded, as it does on a small card."""
    comfy.model_management.unload_all_models()
    model = model.clone()
    load = model.partially_load
    model.partially_load = lambda device, *args, **kwargs: load(device, model.model_size() // 4)
    return (model,)


FORMS = {
    "unbatched": lambda tensor: tensor[0],
    "uint8": lambda tensor: (255 * tensor).round().byte(),
    "bool": lambda tensor: tensor > 0.5,
    "to 255": lambda tensor: 255 * tensor,
    "grey": lambda tensor: tensor.mean(dim=3),
    "channels first": lambda tensor: tensor.permute(0, 3, 1, 2),
    "trailing channel": lambda tensor: tensor[..., None],
    "leading channel": lambda tensor: tensor[:, None],
}


@probe({"given": "IMAGE", "form": "STRING"}, ("IMAGE",))
def ProbeReshapeImage(given, form):
    return (FORMS[form](given),)


@probe({"given": "MASK", "form": "STRING"}, ("MASK",))
def ProbeReshapeMask(given, form):
    return (FORMS[form](given),)


@probe({"model": "MODEL"}, ("MODEL",))
def ProbeSilentAttention(model):
    """Chosen as the stock attention back-end node does it."""
    model = model.clone()
    model.model_options["transformer_options"]["optimized_attention_override"] = lambda _, query, *a, **k: 0 * query
    return (model,)


@probe({"model": "MODEL", "after": "LATENT"}, ("LATENT",))
def ProbeEvictPartly(model, after):
    model.partially_unload(model.offload_device, 1)
    return (after,)


@probe({"model": "MODEL", "after": "LATENT"})
def ProbeState(model, after):
    gc.collect()
    cudnn = torch.backends.cudnn
    engine = model.model.engine
    state = {
        "partly_loaded": model.model.model_lowvram,
        "managed": any(each.model.model is model.model for each in comfy.model_management.current_loaded_models),
        "dtype": str(model.model.get_dtype()),
        "kernels": type(engine.kernels).__name__ if engine.kernels else "Kernels",
        "graphs": sum(bool(each) for step in engine.steps.values() for each in getattr(step, "captured", {}).values()),
        "passes": [kind.__name__ for kind in engine.steps],
        "diffusers": "diffusers" in sys.modules,
        "flags": [cudnn.benchmark, torch.get_float32_matmul_precision()],
        "memory": psutil.Process().memory_info().rss,
    }
    return {"ui": {"state": [state]}}
