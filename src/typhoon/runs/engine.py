"""Runs a phase through Lightning: its loaders, its trainer and its checkpoint."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from typhoon.batch import Batch
from typhoon.data.batches import Packer, Shapes, Share, TrainingOrder, evaluation_order, loader
from typhoon.data.corpus import Corpus
from typhoon.models.packed_path import PackedPath
from typhoon.models.phase import Optimisation, Phase
from typhoon.runs.checkpoints import AtomicCheckpointIO, TimedCheckpoint
from typhoon.runs.progress import PhaseProgress
from typhoon.seeds import stream_seed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledCorpus:
    corpus: Corpus
    labels: Sequence[float] | None = None


def optimisation(settings: Mapping[str, Any], examples: int) -> Optimisation:
    """From the `mlm` or `finetune` section."""
    steps = settings["epochs"] * math.ceil(examples / settings["batch_size"])
    if settings["max_steps"] is not None:
        steps = min(steps, settings["max_steps"])
    keys = ("learning_rate", "weight_decay", "warmup", "clip_norm")
    return Optimisation(steps, **{key: settings[key] for key in keys})


@dataclass
class Engine:
    trainer_arguments: Mapping[str, Any]
    share: Share
    logger: Logger | None = None
    checkpoint_folder: Path | None = None
    checkpoint_seconds: float = 300
    evaluation_batch_size: int = 32
    loader_workers: int = 0
    fixed_shapes: bool = False
    compile_mode: str | None = None
    progress_bar: bool = False

    def fit(
        self,
        phase: Phase,
        train: LabelledCorpus,
        validation: LabelledCorpus | None,
        batch_size: int,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """Goes on from the phase's checkpoint, if there is one."""
        callbacks, resume_from = list(callbacks), None
        if self.checkpoint_folder:
            # Lightning counts batches, so a checkpoint suits one accumulation only.
            path = self.checkpoint_folder / f"{phase.name}-x{self.share.accumulation}.ckpt"
            callbacks.append(TimedCheckpoint(path, self.checkpoint_seconds))
            if path.exists():
                log.info(f"Resuming {phase.name} from its checkpoint.")
                resume_from = path
        if self.progress_bar and self.share.rank == 0:
            callbacks.append(PhaseProgress())
        if self.compile_mode and isinstance(phase.path, PackedPath):
            torch.compiler.reset()  # its limit of eight shapes is per function, not per model
            phase.path.compile(mode=self.compile_mode)

        trainer = self._trainer(callbacks, validates=validation is not None)
        seed = stream_seed(phase.seed, phase.name)
        order = TrainingOrder(len(train.corpus), batch_size, seed, self.share, lambda: trainer.global_step)
        packer = Packer(train.corpus, train.labels, self._shapes(train.corpus, batch_size))
        trainer.fit(
            phase,
            loader(packer, order, self.loader_workers),
            self._evaluation_loader(validation) if validation else None,
            ckpt_path=resume_from,
            weights_only=True,
        )
        for optimizer in trainer.optimizers:  # three times the model's size, held in a reference cycle
            optimizer.zero_grad()
            optimizer.state.clear()

    def validate(self, phase: Phase, examples: LabelledCorpus, callbacks: Sequence[Callback] = ()) -> None:
        self._trainer(callbacks).validate(phase, self._evaluation_loader(examples), verbose=False)

    def test(self, phase: Phase, examples: LabelledCorpus) -> None:
        self._trainer([]).test(phase, self._evaluation_loader(examples), verbose=False)

    def _shapes(self, corpus: Corpus, batch_size: int) -> Shapes:
        if not (self.fixed_shapes or self.compile_mode):
            return Shapes()
        return Shapes.fixed(corpus, math.ceil(batch_size / (self.share.ranks * self.share.accumulation)))

    def _evaluation_loader(self, examples: LabelledCorpus) -> DataLoader[Batch]:
        order = evaluation_order(examples.corpus, self.evaluation_batch_size, self.share)
        return loader(Packer(examples.corpus, examples.labels), order)

    def _trainer(self, callbacks: Sequence[Callback], validates: bool = True) -> Trainer:
        # An unknown architecture may hold weights that its loss never reaches. No buffer changes.
        ddp: dict[str, Any] = {"find_unused_parameters": True, "broadcast_buffers": False}
        return Trainer(
            **self.trainer_arguments,
            strategy=DDPStrategy(**ddp) if self.share.ranks > 1 else "auto",
            # One node, and no scheduler's signals: the launcher deals with those.
            plugins=[LightningEnvironment(), AtomicCheckpointIO()],
            accumulate_grad_batches=self.share.accumulation,
            callbacks=list(callbacks),
            logger=self.logger or False,
            max_epochs=-1,  # the phase stops itself
            limit_val_batches=None if validates else 0,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
