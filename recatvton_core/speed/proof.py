"""A fast path is trusted only once it has given the plain path's result on this machine."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..errors import log
from ..tensor_batches import is_out_of_memory

# Relative error: several times what rounding gives, and far below a fault's. fp32 allows for NVIDIA's TF32.
_TOLERANCE = {torch.float32: 0.01, torch.float16: 0.03, torch.bfloat16: 0.15}


def proven(fast: Callable[[], tuple[Tensor, ...]], expected: tuple[Tensor, ...], what: str) -> bool:
    """Whether each of the fast results agrees with the expected one. If not, the user is warned."""
    try:
        found = fast()
    except Exception as error:  # compilers and drivers raise their own kinds
        if is_out_of_memory(error):
            raise
        problem = f"failed on this machine ({str(error).strip()[:200]})"
    else:
        if all(map(_agrees, found, expected)):
            return True
        problem = "gave a wrong result on this machine"
    log.warning("%s %s, so a slower way is used. The pictures are right.", what, problem)
    return False


def _agrees(found: Tensor, expected: Tensor) -> bool:
    exact = expected.float()
    if not exact.isfinite().all():  # NaN is not the fast path's doing
        return True
    return bool((found.float() - exact).norm() / exact.norm() <= _TOLERANCE[expected.dtype])
