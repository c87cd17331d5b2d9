"""A training run from start or resume to its result."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from recatvton_core.atomic import sole_user
from recatvton_core.checkpoints.catalogue import VAE
from recatvton_core.errors import TryOnError, log
from recatvton_core.tensor_batches import is_out_of_memory
from recatvton_core.terms import Size
from recatvton_core.wording import counted

from ..data.cache import Cache, Contents
from ..data.holdout import split_off
from . import run_folder
from .batches import Batches
from .learner import Learner, make_accelerator
from .monitor import Monitor
from .run_folder import Origin
from .settings import Settings
from .starting import make_learner, settled
from .validation import Validation


def fit(
    data: Path, out: Path, settings: Settings, device: str | None = None, validation: Path | None = None, vae: str = VAE
) -> bool:
    """Train until `settings.steps`, resuming whatever `out` holds. False if a signal stopped it first."""
    accelerator = make_accelerator(settings.precision, device)
    with ExitStack() as stack:
        cache = stack.enter_context(Cache.open(data))
        examples = stack.enter_context(Cache.open(validation)) if validation else cache
        contents = cache.contents()
        for size in (settings.size, examples.contents().size):
            if size and Size.parse(size) != Size.parse(contents.size):
                raise TryOnError(
                    f"{data} was prepared at {contents.size}, but the settings or validation data say {size}."
                )
        if accelerator.is_main_process:
            stack.enter_context(sole_user(out))

        saved = run_folder.read_state(out)
        settings = settled(
            settings, contents, saved, needs_hold_out=validation is None and settings.validate_every != 0
        )
        training, held_out = split_off(contents, settings.hold_out or 0)
        batches = Batches(
            cache, training, settings, accelerator.device, accelerator.process_index, accelerator.num_processes
        )
        learner, origin = make_learner(settings, contents, training, saved, accelerator)

        keeper, stop = None, stack.enter_context(_stop_requests())
        try:
            if accelerator.is_main_process:
                log.info(_summary(settings, training, held_out, accelerator.device))
                run_folder.save_settings(out, settings)
                keys = (examples.contents() if validation else held_out).keys or training.keys
                validate = (
                    None if settings.validate_every == 0 else Validation(learner, origin.card, examples, keys, vae)
                )
                keeper = _Keeper(stack.enter_context(closing(Monitor(out, learner))), origin, validate)
                keeper.before_training()
            return _train(learner, batches, keeper, stop)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise TryOnError(
                f"Out of memory with {batches.micro_batch} samples at a time. "
                "Lower --micro-batch or add --gradient-checkpointing: neither changes the result."
            ) from error


@dataclass(frozen=True)
class _Keeper:
    """The main process's work between steps."""

    monitor: Monitor
    origin: Origin
    validate: Validation | None

    def before_training(self) -> None:
        learner = self.monitor.learner
        if learner.step == 0:
            self.monitor.losses.clear()  # of a run that never saved
            self._validate()
        elif learner.step >= learner.settings.steps:  # a kill may have come between the state and the result
            run_folder.save_result(self.monitor.folder, learner, self.origin)

    def after_step(self, loss: float, norm: float, stopping: bool) -> None:
        """Show the step, and save and validate if those are due."""
        learner, folder = self.monitor.learner, self.monitor.folder
        settings, step = learner.settings, learner.step
        self.monitor.stepped(loss, norm)
        if stopping or settings.is_due(settings.save_every, step):
            if not all(value.isfinite().all() for value in learner.trained.values()):
                raise TryOnError(f"Training diverged at step {step}. The last saved state is untouched.")
            run_folder.save_state(folder, learner, self.origin)
            run_folder.save_result(folder, learner, self.origin)
        if not stopping and settings.is_due(settings.validate_every, step):
            self._validate()
        if step == settings.steps and (summary := self.monitor.summary()):
            log.info(summary)

    def _validate(self) -> None:
        if self.validate:
            loss, pictures = self.validate()
            if self.monitor.is_best(loss):
                run_folder.save_weights(self.monitor.folder / run_folder.BEST, self.monitor.learner, self.origin)
            self.monitor.validated(loss, pictures)


def _train(learner: Learner, batches: Batches, keeper: _Keeper | None, stop: threading.Event) -> bool:
    """Take steps until the last or a stop. True if it was the last."""
    accelerator = learner.accelerator
    for micro_batches in batches.starting_at(learner.step):
        own_loss, own_norm = learner.advance(micro_batches)
        # Shared in one message, so that every process stops at the same step.
        report = torch.stack([own_loss, own_norm, own_loss.new_tensor(float(stop.is_set()))])
        loss, norm, stopping = accelerator.reduce(report, "mean").tolist()
        if not math.isfinite(loss) or not (math.isfinite(norm) or accelerator.scaler):  # a scaler skips such steps
            raise TryOnError(
                f"Training diverged at step {learner.step} (loss {loss}, gradient norm {norm}). The last saved "
                "state is untouched. Resume with a lower --learning-rate, or a wider --precision."
            )
        if keeper:
            keeper.after_step(loss, norm, stopping > 0)
        if stopping:
            break
    accelerator.wait_for_everyone()
    return learner.step >= learner.settings.steps


def _summary(settings: Settings, training: Contents, held_out: Contents, device: torch.device) -> str:
    epochs = settings.steps * settings.batch / len(training.keys)
    return (
        f"{'Distilling' if settings.student_steps else 'Training'} {settings.init} ({settings.mode}) on "
        f"{counted(len(training.keys), 'pair')} at {training.size}, with {len(held_out.keys)} held out, on {device}: "
        f"{counted(settings.steps, 'step')} of {settings.batch} ({epochs:.1f} epochs), learning rate "
        f"{settings.learning_rate:g} after {settings.warmup} steps of warm-up."
    )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Yield an event that SIGTERM and Ctrl-C set, so that they finish the step and save rather than end the process."""
    requested = threading.Event()
    signals = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
