"""What a person watches: the progress bar, TensorBoard curves, and validation's losses and pictures."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from recatvton_core.atomic import write_text
from recatvton_core.imaging.files import save_image

from .learner import Learner

LOSSES = "validation.json"
_SMOOTHING = 50  # steps


class Monitor:
    """Shows one run's progress, and keeps its validation losses."""

    def __init__(self, folder: Path, learner: Learner) -> None:
        self.folder, self.learner = folder, learner
        self.curves = SummaryWriter(str(folder / "logs"), purge_step=learner.step + 1)
        self.bar = tqdm(desc="training", initial=learner.step, total=learner.settings.steps, unit="step")
        stored = json.loads((folder / LOSSES).read_bytes()) if (folder / LOSSES).exists() else {}
        self.losses: dict[int, float] = {int(step): loss for step, loss in stored.items()}
        self._smoothed, self._seen = 0.0, 0

    def stepped(self, loss: float, norm: float) -> None:
        step, self._seen = self.learner.step, self._seen + 1
        self._smoothed += (loss - self._smoothed) / min(self._seen, _SMOOTHING)
        rate = self.learner.settings.learning_rate_at(step - 1)
        for name, value in {
            "loss": loss,
            "smoothed_loss": self._smoothed,
            "gradient_norm": norm,
            "learning_rate": rate,
        }.items():
            self.curves.add_scalar(name, value, step)
        self._show_losses()
        self.bar.update()

    def is_best(self, loss: float) -> bool:
        """Whether a validation loss is the lowest so far, among steps that have been trained."""
        return self.learner.step > 0 and all(loss < other for step, other in self.losses.items() if step > 0)

    def validated(self, loss: float, pictures: Image.Image) -> None:
        step = self.learner.step
        self.losses[step] = loss
        self._show_losses()
        write_text(self.folder / LOSSES, json.dumps(self.losses, indent=1))
        save_image(pictures, self.folder / "pictures" / f"step-{step:06}.png")
        self.curves.add_scalar("validation_loss", loss, step)
        self.curves.add_image("validation", np.array(pictures), step, dataformats="HWC")

    def summary(self) -> str | None:
        """A line on how the validation loss went, if there is more than one."""
        if len(self.losses) < 2:
            return None
        first, last, best = min(self.losses), max(self.losses), min(self.losses, key=self.losses.__getitem__)
        return (
            f"Validation loss: {self.losses[first]:.4f} at step {first}, {self.losses[last]:.4f} at step {last}, "
            f"and lowest at step {best}. `recatvton-train evaluate` tells whether the pictures are better."
        )

    def close(self) -> None:
        self.bar.close()
        self.curves.close()

    def _show_losses(self) -> None:
        shown = {"loss": self._smoothed} if self._seen else {}
        if self.losses:
            shown["validation"] = self.losses[max(self.losses)]
        self.bar.set_postfix({name: f"{loss:.4f}" for name, loss in shown.items()}, refresh=False)
