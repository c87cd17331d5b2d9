"""One optimiser step, on one device or many."""

import os
from contextlib import nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import GradientAccumulationPlugin
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from recatvton_core.errors import TryOnError
from recatvton_core.model.unet import UNet
from recatvton_core.standalone.devices import has_fast_fp16, pick_device

from .launching import is_launched
from .network import Weights, make_trainable
from .objective import Batch, Teaching
from .settings import Settings
from .team import PATIENCE

_SHARDING = ("DeepSpeed", "FSDP", "Megatron_LM")


def make_accelerator(precision: str, device: str | None) -> Accelerator:
    """The accelerator for this device and precision. Refuses set-ups that cannot be saved or resumed."""
    if sharded := [
        name for name in _SHARDING if os.environ.get(f"ACCELERATE_USE_{name.upper()}", "").lower() == "true"
    ]:
        raise TryOnError(f"accelerate is set up for {sharded[0]}, whose state cannot be saved here. Use --multi_gpu.")
    launched = is_launched()
    if launched and torch.cuda.is_available():  # or every process would take memory on the first GPU
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    chosen = pick_device(device)
    if chosen.index and not launched:
        raise TryOnError(
            f"To train on {chosen}, set CUDA_VISIBLE_DEVICES={chosen.index}. For several GPUs, give --gpus."
        )
    if precision == "auto" and chosen.type == "cuda" and has_fast_fp16(chosen):
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    if precision == "fp16" and chosen.type != "cuda":
        raise TryOnError("Training in fp16 needs a CUDA GPU. Use fp32 or bf16.")
    return Accelerator(
        mixed_precision=precision if precision in ("bf16", "fp16") else "no",
        cpu=chosen.type == "cpu",
        # We accumulate ourselves. A number here would lose to accelerate's config file, which then scales the loss.
        gradient_accumulation_plugin=GradientAccumulationPlugin(num_steps=1),
        kwargs_handlers=[
            DistributedDataParallelKwargs(gradient_as_bucket_view=True),
            InitProcessGroupKwargs(timeout=PATIENCE),
        ],
    )


class Learner:
    """A UNet with its optimiser, and its count of steps."""

    def __init__(self, unet: UNet, settings: Settings, teaching: Teaching, accelerator: Accelerator) -> None:
        self.unet, self.settings, self.teaching, self.accelerator = unet, settings, teaching, accelerator
        make_trainable(unet.to(accelerator.device), settings)
        self.trained = {name: value for name, value in unet.named_parameters() if value.requires_grad}
        optimizer = torch.optim.AdamW(
            self.trained.values(),
            settings.learning_rate,
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            fused=accelerator.device.type in ("cuda", "cpu"),
        )
        self.model, self.optimizer = accelerator.prepare(unet, optimizer)
        self.average = {name: value.detach().clone() for name, value in self.trained.items()} if settings.ema else {}
        self.step = 0

    def advance(self, micro_batches: list[Batch]) -> tuple[Tensor, Tensor]:
        """Take a step. Returns this process's loss, and the gradient's norm before clipping."""
        total = torch.zeros((), device=self.accelerator.device)
        for batch in micro_batches:
            lessons = self.teaching.lessons(self.unet, batch)
            for lesson in lessons:
                is_last = batch is micro_batches[-1] and lesson is lessons[-1]
                with nullcontext() if is_last else self.accelerator.no_sync(self.model):
                    loss = lesson(self.model) / (len(micro_batches) * len(lessons))
                    self.accelerator.backward(loss)
                total += loss.detach()
        norm = self.accelerator.clip_grad_norm_(self.trained.values(), self.settings.clip)
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate_at(self.step)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        if self.average:
            decay = min(self.settings.ema, self.step / (self.step + 9))  # forget the initial weights quickly
            get_ema_multi_avg_fn(decay)(list(self.average.values()), list(self.trained.values()), None)
        return total, norm

    def result(self) -> Weights:
        """The weights that the run would give now: the average, if it keeps one."""
        return self.unet.state_dict() | self.average

    def tensors(self) -> Weights:
        """Everything that the next step depends on."""
        tensors = {f"weights/{name}": value for name, value in self.unet.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.items()}
        for name, parameter in self.trained.items():
            tensors |= {f"adam/{name}/{kind}": value for kind, value in self.optimizer.state[parameter].items()}
        if scaler := self.accelerator.scaler:
            state = scaler.state_dict()
            tensors |= {f"scaler/{name}": torch.tensor(state[name]) for name in ("scale", "_growth_tracker")}
        return tensors

    def restore(self, tensors: Weights, step: int) -> None:
        """Go on from what `tensors` gave at that step."""

        def under(prefix: str) -> Weights:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        self.unet.load_state_dict(under("weights/"))
        for name, value in self.average.items():
            value.copy_(tensors[f"average/{name}"])
        moments = {index: under(f"adam/{name}/") for index, name in enumerate(self.trained)}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        if scaler := self.accelerator.scaler:
            scaler.load_state_dict(
                scaler.state_dict() | {name: value.item() for name, value in under("scaler/").items()}
            )
        self.step = step
