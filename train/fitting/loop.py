"""A training run from start or resume to its result."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from recatvton_core.atomic import sole_user
from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.catalogue import BASE, VAE
from recatvton_core.errors import TryOnError, counted, log
from recatvton_core.method.switches import RECIPES
from recatvton_core.model.unet import UNet
from recatvton_core.tensor_batches import is_out_of_memory
from recatvton_core.terms import Size

from ..data.cache import Cache, Contents
from . import run_folder
from .batches import Batches
from .learner import Learner, make_accelerator
from .monitor import Monitor
from .network import initial_unet
from .objective import Objective
from .settings import RANDOM, Settings


def fit(
    data: Path, out: Path, settings: Settings, device: str | None = None, validation: Path | None = None, vae: str = VAE
) -> bool:
    """Train until `settings.steps`, resuming whatever `out` holds. False if a signal stopped it first."""
    accelerator = make_accelerator(settings.precision, device)
    with ExitStack() as stack:
        cache = stack.enter_context(Cache.open(data))
        batches = Batches(cache, settings, accelerator.device, accelerator.process_index, accelerator.num_processes)
        contents = batches.contents
        examples = stack.enter_context(Cache.open(validation)) if validation else cache
        for size in (settings.size, examples.contents().size):
            if size and Size.parse(size) != batches.size:
                raise TryOnError(
                    f"{data} was prepared at {batches.size}, but the settings or validation data say {size}."
                )
        if accelerator.is_main_process:
            stack.enter_context(sole_user(out))

        saved = run_folder.read_state(out)
        torch.manual_seed(settings.seed)
        if saved:
            saved.require_same_run(settings, contents)
            if saved.step > settings.steps:
                log.info("%s is already at step %d, past --steps %d.", out, saved.step, settings.steps)
                settings = replace(saved.settings, steps=saved.step)
            unet, start = UNet(saved.architecture, device="meta").to_empty(device="cpu"), saved.card
        else:
            unet, start = initial_unet(settings)
            if settings.init not in (RANDOM, BASE) and start.size != batches.size and not settings.size:
                log.warning("%s works at %s, and the data was prepared at %s.", settings.init, start.size, batches.size)
        card = _card(start, settings, contents)
        outfit_only = card.switches.inject if settings.outfit_only is None else settings.outfit_only
        objective = Objective(settings.dream, outfit_only, card.switches.garment_free, settings.high_noise)
        learner = Learner(unet, settings, objective, accelerator)
        if saved:
            learner.restore(saved.tensors(), saved.step)
            log.info(
                "Resuming from step %d%s.",
                saved.step,
                "".join(f"; {each}" for each in settings.changes(saved.settings)),
            )

        monitor = None
        if accelerator.is_main_process:
            log.info(_summary(settings, contents, accelerator.device))
            run_folder.save_settings(out, settings)
            monitor = stack.enter_context(closing(Monitor(out, learner, card, examples, vae)))
        if learner.step >= settings.steps and monitor:  # a kill may have come between the state and the result
            run_folder.save_result(out, learner, card)
        try:
            return _train(learner, batches, monitor, card, stack.enter_context(_stop_requests()))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise TryOnError(
                f"Out of memory with {batches.micro_batch} samples at a time. "
                "Lower --micro-batch or add --gradient-checkpointing: neither changes the result."
            ) from error


def _train(learner: Learner, batches: Batches, monitor: Monitor | None, card: Card, stop: threading.Event) -> bool:
    settings, accelerator = learner.settings, learner.accelerator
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
        if monitor:
            monitor.stepped(loss, norm)
            last = learner.step == settings.steps
            if stopping or last or learner.step % settings.save_every == 0:
                if not all(value.isfinite().all() for value in learner.trained.values()):
                    raise TryOnError(f"Training diverged at step {learner.step}. The last saved state is untouched.")
                run_folder.save_state(monitor.folder, learner, card, batches.contents)
                run_folder.save_result(monitor.folder, learner, card)
            if settings.validate_every and not stopping and (last or learner.step % settings.validate_every == 0):
                monitor.validate()
        if stopping:
            break
    accelerator.wait_for_everyone()
    return learner.step >= settings.steps


def _summary(settings: Settings, contents: Contents, device: torch.device) -> str:
    return (
        f"Training {settings.init} ({settings.mode}) on {counted(len(contents.keys), 'pair')} at {contents.size}, on "
        f"{device}: {counted(settings.steps, 'step')} of {settings.batch}, learning rate {settings.learning_rate:g} "
        f"after {settings.warmup} steps of warm-up."
    )


def _card(start: Card, settings: Settings, contents: Contents) -> Card:
    """What the result will say of itself."""
    switches = start.switches.switched(settings.inject, settings.garment_free)
    categories = tuple(contents.categories) or start.categories
    card = Card(start.recipe, Size.parse(contents.size), categories, settings.licence or start.licence)
    for name, recipe in RECIPES.items():
        if recipe == switches:
            return replace(card, recipe=name)
    return replace(card, inject=switches.inject, garment_free=switches.garment_free)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """SIGTERM and Ctrl-C finish the step and save, rather than end the process."""
    requested = threading.Event()
    signals = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
