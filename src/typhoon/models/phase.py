"""What the two phases share: the optimiser, a step that ignores how it was split, and the history."""

import math
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor
from transformers import PreTrainedModel

from typhoon.data.batch import Batch
from typhoon.errors import InputError
from typhoon.hardware import without_cudnn_attention
from typhoon.models.dropout import dropout_set, seed_generator
from typhoon.models.guarded import GuardedModule
from typhoon.models.optimisation import Optimisation
from typhoon.seeds import stream_seed

# Backward runs on a batch's summed loss over this, since the step's number of targets is not yet known.
# It is near a usual number, which keeps float16 in range, and a power of two, which rounds nothing.
NOMINAL_TARGETS = 256


@dataclass
class History:
    curve: list[dict[str, float]] = field(default_factory=list)
    validation: list[dict[str, float]] = field(default_factory=list)
    step_seconds: list[float] = field(default_factory=list)
    # Sums of the loss, the targets and the candidates for a target: in all, and since the curve's last point.
    totals: Tensor = field(default_factory=lambda: torch.zeros(2, 3, dtype=torch.float64))


class _BeforeOtherCallbacks(Callback):
    """Gives a phase its turn first. Lightning calls a module's own hooks after those of all callbacks."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Phase):
            pl_module._until_fit_start.close()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Phase):
            pl_module.settle_weights()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(pl_module, Phase):  # Lightning calls `teardown` only after a success
            pl_module._undo_setup()


class Phase(GuardedModule):
    """Trains a model on a subclass's `summed_loss`, and changes nothing of it but the weights.

    Any split of a step over ranks and batches gives the same gradient. Callbacks may change the model as they
    like while it trains. At the end it must have its own layers again, or the phase raises an `InputError`.

    Args:
        model: A transformers model with the head that the phase needs.
        optimisation: The length of the phase, its optimiser and its schedule.
        seed: For dropout.
        fast_path: Whether to run on packed batches, where the architecture allows it.
    """

    def __init__(
        self, model: PreTrainedModel, optimisation: Optimisation, seed: int = 0, fast_path: bool = True
    ) -> None:
        super().__init__(model, fast_path)
        self.optimisation = optimisation
        self.seed = seed
        self.history = History()
        self.step_ended = False  # whether the latest batch ended an optimiser step
        self.gradient_norm = torch.zeros(())  # of that step; not finite after a float16 overflow
        self._step_sums: list[Tensor] = []
        self._batch_idx = 0  # of the batch in training, within its epoch
        self._step_started = 0.0
        self._until_fit_start = ExitStack()
        self._until_teardown = ExitStack()

    def forward(self, batch: Batch) -> Tensor:
        """Compute the model's logits."""
        return self.forward_pass.logits(batch)

    def summed_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss summed over the batch's targets, their number, and how many could have been targets."""
        raise NotImplementedError

    def step_targets(self, counted: Tensor) -> Tensor:
        """Give the number that a step's summed loss is divided by, from the targets that its batches had."""
        return counted.clamp_min(1)

    def curve_point(self, loss: float, targets: float, candidates: float) -> dict[str, float]:
        return {"loss": loss / max(targets, 1)}

    def settle_weights(self) -> None:
        """Put the phase's result into the model, before the callbacks have their last word."""

    @property
    def progress(self) -> float:
        """From 0 at the first optimiser step to 1 at the last."""
        return self.global_step / max(self.optimisation.steps - 1, 1)

    @property
    def has_one_pass(self) -> bool:
        """Whether a batch's loss comes from one forward pass of the encoder."""
        return True

    @property
    def scales_loss(self) -> bool:
        """Whether a float16 scaler is at work, which skips the steps that overflow."""
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    def setup(self, stage: str) -> None:
        callbacks = self._callbacks()
        if not any(isinstance(callback, _BeforeOtherCallbacks) for callback in callbacks):
            callbacks.insert(0, _BeforeOtherCallbacks())
        self._size_up_callbacks()

        self._until_teardown.enter_context(without_cudnn_attention())
        if stage != "fit":
            return

        self._until_teardown.callback(self.own_model.train, self.own_model.training)
        self.model.train()  # from_pretrained returns eval mode, and Lightning would leave it
        if self.optimisation.dropout is not None:
            self._until_teardown.enter_context(dropout_set(self.model, self.optimisation.dropout))
        self._follow_callbacks()
        if self.stand_in is not None:  # or DDP would send gradients of the whole matrices
            self._until_fit_start.enter_context(self.stand_in.matrices_frozen())

    def teardown(self, stage: str) -> None:
        self._undo_setup()
        if stage == "fit":
            self._take_model_back()

    def trained_parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        """List what the optimiser is given, in its order, and those of them that make up the head."""
        encoder = set(self.own_model.base_model.parameters())
        trained: list[Tensor] = [parameter for parameter in self.parameters() if parameter.requires_grad]
        head = [parameter for parameter in trained if parameter not in encoder]
        return trained, head

    def configure_optimizers(self) -> Any:
        trained, head = self.trained_parameters()
        self._first_optimised = set(trained)
        # A fused step unscales float16 gradients itself, which is too late for clipping.
        optimizer, schedule = self.optimisation.build(trained, not self.scales_loss, head)
        optimizer.register_step_post_hook(lambda *_: self._after_optimizer_step())
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch if device.type == "cpu" else batch.to(device, non_blocking=True)

    def on_train_start(self) -> None:
        self.history.totals = self.history.totals.to(self.device)

    def on_train_epoch_start(self) -> None:
        self._step_started = time.perf_counter()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self.step_ended = False
        self._batch_idx = batch_idx
        self._before_forward()
        self._seed_dropout(batch.epoch, batch_idx)
        loss, targets, candidates = self.summed_loss(batch)
        self._step_sums.append(torch.stack([loss.detach().double(), targets, candidates]))
        self._after_forward()
        return loss / NOMINAL_TARGETS

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self._is_shared_mid_step and self.stand_in is not None:
            self.stand_in.read()
        sums = self.sum_over_ranks(torch.stack(self._step_sums).sum(0))
        self._step_sums.clear()
        self.history.totals += sums
        # Lightning has divided by the accumulation, and DDP by the ranks.
        divided_by = NOMINAL_TARGETS * self.trainer.accumulate_grad_batches * self.trainer.world_size
        targets = self.step_targets(sums[1])
        self._scale_and_clip(optimizer, divided_by / targets)
        self.step_ended = True

    def on_validation_start(self) -> None:
        if self._is_shared:
            self._follow_callbacks()

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if not self.step_ended:
            return
        if self.global_step == self.optimisation.steps:
            self.trainer.should_stop = True  # unlike max_steps, this still validates
        if self.logs_this_step():
            self._extend_curve()
        now = time.perf_counter()
        self.history.step_seconds.append(now - self._step_started)
        self._step_started = now

    def logs_this_step(self) -> bool:
        step = self.global_step
        return step % self.trainer.log_every_n_steps == 0 or step == self.optimisation.steps  # type: ignore[attr-defined]

    def log_values(self, values: dict[str, float]) -> None:
        """Log values under this phase's name and on its own step axis, for loggers and callbacks."""
        named = self._named(values)
        named["step"] = self.global_step
        for name, value in named.items():
            tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
            self.log(name, tensor, sync_dist=self.trainer.evaluating, batch_size=1)

    def report(self, values: dict[str, float]) -> None:
        """Write values straight to the loggers, as from a hook in which Lightning forbids `self.log`."""
        for logger in self.loggers:
            logger.log_metrics(self._named(values), step=self.global_step)

    def _named(self, values: dict[str, float]) -> dict[str, float]:
        with_step = {"step": self.global_step, **values}
        return {f"{self.name}/{key}": value for key, value in with_step.items()}

    def record_validation(self, values: dict[str, float]) -> None:
        epoch = self.current_epoch + 1 if self.global_step else 0
        self.history.validation.append({"step": self.global_step, "epoch": epoch, **values})
        self.log_values({f"validation_{key}": value for key, value in values.items()})

    def sum_over_ranks(self, tensor: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(tensor, reduce_op="sum")

    def summary(self) -> dict[str, Any]:
        seconds = self.history.step_seconds
        return {
            "steps": len(seconds),
            "median_step_seconds": statistics.median(seconds) if seconds else None,
            "curve": self.history.curve,
            "validation": self.history.validation,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = vars(self.history)
        if self._is_shared and self.stand_in is not None:
            self.stand_in.read()  # in place, so the checkpoint's rows follow

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = History(**checkpoint["history"])
        unmatched = checkpoint["state_dict"].keys() ^ self.state_dict().keys()
        if unmatched:
            raise InputError(
                f"The {self.name} phase cannot resume, as its checkpoint and its model differ in weights "
                f"such as {min(unmatched)}. A callback that changes layers must do so in its setup hook, "
                "which runs before the checkpoint is read."
            )

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        result = super().load_state_dict(*arguments, **options)
        if self.stand_in is not None:  # a checkpoint's matrices may lag behind its rows
            self.stand_in.write_back()
        return result

    def _undo_setup(self) -> None:
        self._until_fit_start.close()
        self._until_teardown.close()

    def _after_optimizer_step(self) -> None:
        if self._is_shared and self.stand_in is not None:
            self.stand_in.write_back()

    def _seed_dropout(self, epoch: int, batch_idx: int) -> None:
        """Seed each batch anew: arms with one seed share their dropout, and checkpoints need no RNG state."""
        seed = stream_seed(self.seed, "dropout", self.name, epoch, batch_idx, self.global_rank)
        seed_generator(self.device, seed)

    def _scale_and_clip(self, optimizer: torch.optim.Optimizer, scale: Tensor) -> None:
        gradients = []
        for group in optimizer.param_groups:
            gradients += [parameter.grad for parameter in group["params"] if parameter.grad is not None]
        self.gradient_norm = torch.nn.utils.get_total_norm(gradients) * scale
        if self.optimisation.clip_norm is not None:
            clipping = self.optimisation.clip_norm / (self.gradient_norm + 1e-6)
            scale = scale * clipping.clamp_max(1)
        if gradients:
            torch._foreach_mul_(gradients, scale.to(gradients[0].dtype))

    def _extend_curve(self) -> None:
        point = self.curve_point(*self.history.totals[1].tolist())
        self.history.totals[1] = 0
        if not math.isfinite(point["loss"]):
            raise InputError(
                f"The loss is {point['loss']} at step {self.global_step}: training diverged. "
                f"Lower {self.name}.learning_rate."
            )
        self.history.curve.append({"step": self.global_step, **point})
        self.log_values(point)
