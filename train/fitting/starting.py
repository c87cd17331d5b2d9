"""From settings, data and perhaps a saved state, to a learner that is ready for its next step."""

import math
from dataclasses import replace

import torch
from accelerate import Accelerator

from recatvton_core.checkpoints.card import Card, Distilled
from recatvton_core.checkpoints.catalogue import BASE
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.errors import TryOnError, log
from recatvton_core.method.switches import RECIPES
from recatvton_core.model.unet import UNet
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone.devices import DTYPES
from recatvton_core.terms import Size

from ..data.cache import Contents
from ..data.holdout import split_off, usual_hold_out
from ..data.provenance import trained_on
from .distillation import Distillation
from .learner import Learner
from .network import Start, initial_unet
from .objective import Objective, Teaching
from .run_folder import Origin, Saved
from .settings import RANDOM, Settings


def settled(settings: Settings, contents: Contents, saved: Saved | None, needs_hold_out: bool) -> Settings:
    """The settings with numbers for what was left to the data: the hold-out, and the steps of so many epochs."""
    if settings.hold_out is None and saved:
        settings = replace(settings, hold_out=saved.settings.hold_out)
    elif settings.hold_out is None:
        settings = replace(settings, hold_out=usual_hold_out(contents) if needs_hold_out else 0)
    if saved:
        saved.require_same_run(settings, contents)
    if settings.epochs:
        training, _ = split_off(contents, settings.hold_out or 0)
        steps = math.ceil(settings.epochs * len(training.keys) / settings.batch)
        settings = replace(settings, steps=steps, epochs=None)
    if saved and saved.step > settings.steps:
        log.info("%s is already at step %d, past --steps %d.", saved.file.path.parent, saved.step, settings.steps)
        return replace(saved.settings, steps=saved.step)
    return settings


def make_learner(
    settings: Settings, contents: Contents, training: Contents, saved: Saved | None, accelerator: Accelerator
) -> tuple[Learner, Origin]:
    """The learner for a new or a resumed run, and what its files will say of it."""
    torch.manual_seed(settings.seed)
    if saved:
        unet = UNet(saved.architecture, device="meta").to_empty(device="cpu")
        start = Start(unet, saved.card, trained_on(saved.file.metadata))
    else:
        start = initial_unet(settings)
        if settings.init not in (RANDOM, BASE) and str(start.card.size) != contents.size and not settings.size:
            log.warning(
                "%s works at %s, and the data was prepared at %s.", settings.init, start.card.size, contents.size
            )
    card, teacher = _card(start.card, settings, contents), None
    teaching: Teaching
    if card.distilled:
        teaching, teacher = _distillation(settings, card.distilled, accelerator)
    else:
        outfit_only = card.switches.inject if settings.outfit_only is None else settings.outfit_only
        teaching = Objective(settings.dream, outfit_only, card.switches.garment_free, settings.high_noise)
    learner = Learner(start.unet, settings, teaching, accelerator)
    if saved:
        if teacher != saved.teacher:
            raise TryOnError(f"The teacher {settings.init} has changed since this run began. Put it back to resume.")
        learner.restore(saved.tensors(), saved.step)
        log.info("; ".join([f"Resuming from step {saved.step}", *settings.changes(saved.settings).values()]) + ".")
    marks = {*training.people, *training.garments} if training.people else set()
    return learner, Origin(card, contents, start.trained_on | marks, teacher)


def _distillation(settings: Settings, student: Distilled, accelerator: Accelerator) -> tuple[Distillation, list[str]]:
    """The teaching of this student, and its teacher's checksums."""
    teacher = open_checkpoint(settings.init, settings.base)
    if teacher.card.distilled:
        raise TryOnError(f"{settings.init} is a student itself. Give its teacher.")
    dtype = DTYPES.get(accelerator.mixed_precision, torch.float32)
    engine = Engine(teacher.load(dtype, accelerator.device))
    engine.prepare(Setup(accelerator.device, dtype, graphs=False))
    sampling = teacher.card.sampling(
        "fast", steps=settings.teacher_steps, guidance=settings.teacher_guidance, aligned=True, reuse="off"
    )
    return Distillation(engine, sampling, student.sampling), teacher.checksums()


def _card(start: Card, settings: Settings, contents: Contents) -> Card:
    """What the result will say of itself. A student always injects, so that only the person must be learned."""
    distilled = Distilled("euler", settings.student_steps) if settings.student_steps else None
    switches = start.switches.switched(
        inject=True if distilled else settings.inject, garment_free=settings.garment_free
    )
    categories = tuple(contents.categories) or start.categories
    card = Card(
        start.recipe, Size.parse(contents.size), categories, settings.licence or start.licence, distilled=distilled
    )
    for name, recipe in RECIPES.items():
        if recipe == switches:
            return replace(card, recipe=name)
    return replace(card, inject=switches.inject, garment_free=switches.garment_free)
