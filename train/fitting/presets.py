"""Named runs, as differences from the default settings."""

from typing import Any

from .settings import RANDOM

# The rows of Table 3. Each adds to the one before it. The last differs only in how it is sampled.
TABLE_3: dict[str, dict[str, Any]] = {
    "CatVTON": {"garment_free": False, "outfit_only": False, "inject": False},
    "+ improved CFG": {"garment_free": True, "outfit_only": False, "inject": False},
    "+ outfit-only loss": {"garment_free": True, "outfit_only": True, "inject": False},
    "+ GT injection": {"garment_free": True, "outfit_only": True, "inject": True},
}

_PAPER: dict[str, Any] = {"size": "384x512", "hold_out": 0}
_LARGE: dict[str, Any] = {"size": "768x1024", "micro_batch": 8, "hold_out": 0}
_SMALL_CARD: dict[str, Any] = {
    "init": "DressCode-512",
    "steps": 4000,
    "batch": 16,
    "micro_batch": 8,
    "warmup": 100,
    "gradient_checkpointing": True,
}

TRAINING_PRESETS: dict[str, dict[str, Any]] = {
    "vitonhd": _PAPER,
    "dresscode": _PAPER | {"steps": 32_000},
    "vitonhd-1024": _LARGE | {"init": "VITON-HD-512", "steps": 32_000},
    "dresscode-1024": _LARGE | {"init": "DressCode-512", "steps": 64_000},
    "catvton": _PAPER | TABLE_3["CatVTON"] | {"mode": "attention"},
    "finetune": _SMALL_CARD,
    "lora": _SMALL_CARD | {"mode": "lora", "learning_rate": 1e-4},
    "demo": {
        "init": RANDOM,
        "size": "96x128",
        "hold_out": 0,
        "widths": (96, 128),
        "layers": 1,
        "heads": 4,
        "groups": 16,
        "steps": 9000,
        "batch": 512,
        "micro_batch": 512,
        "learning_rate": 2e-3,
        "warmup": 200,
        "decay": "cosine",
        "beta2": 0.99,
        "ema": 0.995,
        "dream": 0.0,
        "high_noise": 50.0,
        "half_result": True,
        "licence": "MIT",
    },
}

# What `distill` starts from, for each mode.
_STUDENT: dict[str, Any] = {
    "student_steps": 4,
    "steps": 2000,
    "batch": 8,
    "micro_batch": 4,
    "warmup": 20,
    "decay": "cosine",
    "beta2": 0.99,
    "weight_decay": 0.0,
    "gradient_checkpointing": True,
}
STUDENTS = {
    "full": _STUDENT | {"learning_rate": 2e-5},
    "attention": _STUDENT | {"learning_rate": 5e-5},
    "lora": _STUDENT | {"learning_rate": 2e-4, "lora_rank": 64},
}
