"""Teach a student to reach, in a few unguided steps, the picture that its teacher makes from the same noise.

The teacher samples a whole guided run. Each of the student's steps starts where its own last one ended, and must land
on the teacher's path. So it also learns to mend its own mistakes.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from recatvton_core.method import schedule
from recatvton_core.method.canvas import split, stack
from recatvton_core.method.denoiser import Denoiser, branch_input
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import Sampling
from recatvton_core.method.schedule import scale_at
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone.solving import solve

from .objective import Batch, Lesson, Predict


@dataclass(frozen=True)
class Distillation:
    """The teaching of a student.

    Here a latent is the clean one plus sigma times the noise, as Euler's steps take it.
    """

    teacher: Engine
    teacher_sampling: Sampling
    student_sampling: Sampling

    @torch.no_grad()
    def lessons(self, unet: Predict, batch: Batch) -> list[Lesson]:
        """One lesson for each of the student's steps."""
        path, garment_noise = self._teachers_path(batch), split(batch.noise)[1]
        levels, keep = schedule.sigmas(self.student_sampling).tolist(), torch.ones_like(batch.keep)
        person = path[0][1]
        lessons: list[Lesson] = []
        for timestep, (sigma, following) in zip(
            schedule.timesteps(self.student_sampling), pairwise(levels), strict=True
        ):
            noisy, timesteps = stack(person / scale_at(sigma), garment_noise), torch.full_like(batch.timestep, timestep)
            canvas = branch_input(noisy, batch.condition, garment_noise, scale_at(sigma) ** -2, keep, garment_free=True)
            target = (_point_on(path, following) - person) / (following - sigma)
            lessons.append(partial(_miss, canvas, timesteps, target, (sigma - following) / scale_at(following)))
            if following:
                person = person + (following - sigma) * split(unet(canvas, timesteps).float())[0]
        return lessons

    def for_validation(self) -> "Distillation":
        return self

    def _teachers_path(self, batch: Batch) -> list[tuple[float, Tensor]]:
        """Each noise level that the teacher passes, with the person's latent there."""
        noise = Noise(range(len(batch.noise)), batch.condition)
        noise.start = batch.noise
        denoiser, canvases = Denoiser(self.teacher, batch.condition, split(batch.noise)[1], self.teacher_sampling), []

        def step(noisy: Tensor) -> Tensor:
            canvases.append(noisy)
            return denoiser(noisy)

        final = solve(step, noise, self.teacher_sampling)
        levels = schedule.sigmas(self.teacher_sampling).tolist()
        return [
            (sigma, split(each)[0] * scale_at(sigma)) for sigma, each in zip(levels, [*canvases, final], strict=True)
        ]


def _point_on(path: list[tuple[float, Tensor]], sigma: float) -> Tensor:
    (higher, before), (lower, after) = next(pair for pair in pairwise(path) if pair[1][0] <= sigma)
    return before.lerp(after, (higher - sigma) / (higher - lower))


def _miss(canvas: Tensor, timesteps: Tensor, target: Tensor, stride: float, predict: Predict) -> Tensor:
    """How far from the teacher's path the step ends. It is not squared, so that hard pictures blur no others."""
    error = (split(predict(canvas, timesteps).float())[0] - target) * stride
    return (error.square().mean(dim=(1, 2, 3)) + 1e-6).sqrt().mean()
