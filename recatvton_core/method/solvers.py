"""The one table of solvers. Each is borrowed: from ComfyUI in the nodes, and from diffusers elsewhere."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Solver:
    """One solver, as ComfyUI and diffusers each know it."""

    host: str  # a function in ComfyUI
    diffusers: str  # a scheduler class
    options: dict[str, Any] = field(default_factory=dict)  # for that class
    leading: bool = False  # its timesteps count up from 1, and not down from 999
    takes_timesteps: bool = True  # if not, diffusers spaces them itself, as we do
    ends_at_first_timestep: bool = False  # and not at no noise
    eta: float | None = 0.0  # its share of fresh noise per step. None leaves that to the user


# Ancestral Euler is DDIM at the same eta, and DDPM at eta 1. First-order DPM++ is Euler.
SOLVERS = {
    "ddim": Solver(
        "sample_euler_ancestral",
        "DDIMScheduler",
        {"clip_sample": False, "set_alpha_to_one": False, "steps_offset": 1},
        leading=True,
        takes_timesteps=False,
        ends_at_first_timestep=True,
        eta=None,
    ),
    "ddpm": Solver("sample_euler_ancestral", "DDPMScheduler", {"clip_sample": False}, leading=True, eta=1.0),
    "dpmpp": Solver("sample_dpmpp_2m", "DPMSolverMultistepScheduler"),
    "unipc": Solver("sample_unipc_bh2", "UniPCMultistepScheduler", takes_timesteps=False),
    "euler": Solver("sample_euler", "DPMSolverMultistepScheduler", {"solver_order": 1}),
}
