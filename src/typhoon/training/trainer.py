"""Runs a phase through Lightning: its loaders, its trainer, its checkpoint and its progress bar."""

import logging
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader
from tqdm import tqdm

from typhoon.data.batch import Batch
from typhoon.data.collator import Collator, Shapes, loader
from typhoon.data.corpus import Corpus, LabelledCorpus
from typhoon.data.sampler import Shard, TrainingSampler, evaluation_order
from typhoon.files import is_whole_archive
from typhoon.models.fast.packed import PackedForward
from typhoon.models.guard import may_change_model
from typhoon.models.phase import Phase
from typhoon.seeds import stream_seed
from typhoon.spec import MlmSpec
from typhoon.training.checkpoints import AtomicCheckpointIO, TimedCheckpoint

log = logging.getLogger(__name__)

# Of a padded batch. Graphs keep memory of their own, and a larger batch has less to gain from them.
MOST_GRAPHED_TOKENS = 8192


@dataclass
class PhaseTrainer:
    """Makes a `Trainer` for each phase, from settings that all phases share."""

    trainer_arguments: Mapping[str, Any]
    shard: Shard
    logger: Logger | None = None
    checkpoint_seconds: float = 300
    evaluation_batch_size: int = 32
    loader_workers: int = 0
    fixed_shapes: bool = False
    compile_mode: str | None = None
    cuda_graphs: bool = False
    progress_bar: bool = False
    output_folder: Path | None = None  # for a callback or profiler that names no folder of its own
    cluster: ClusterEnvironment | None = None  # if torchrun or srun has started the ranks

    def fit(
        self,
        phase: Phase,
        train: LabelledCorpus,
        validation: LabelledCorpus | None,
        batch_size: int,
        callbacks: Sequence[Callback] = (),
        checkpoint_folder: Path | None = None,
        passes: int = 1,
        group_by_length: bool = False,
        validate_every: int | None = None,
    ) -> None:
        """Train one phase to its end, resuming from its checkpoint if there is one.

        Args:
            phase: The LightningModule, which stops itself after its planned steps.
            train: The examples to train on.
            validation: The examples to score after each epoch, if any.
            batch_size: Examples in an optimiser step, over all ranks.
            callbacks: The masker and any others.
            checkpoint_folder: Where its checkpoint lies. With none, it writes none.
            passes: How many times an epoch goes over the examples.
            group_by_length: Whether a batch has examples of like lengths.
            validate_every: Steps between validations, in place of epochs. The last step has one too.
        """
        callbacks = list(callbacks)
        resume_from = None
        if checkpoint_folder:
            # Lightning counts batches, so a checkpoint suits one accumulation only.
            path = checkpoint_folder / f"{phase.name}-x{self.shard.accumulation}.ckpt"
            callbacks.append(TimedCheckpoint(path, self.checkpoint_seconds))
            if is_whole_archive(path):
                log.info(f"Resuming {phase.name} from its checkpoint.")
                resume_from = path
            elif path.exists():
                log.warning(f"The checkpoint {path} is damaged, so {phase.name} starts from its beginning.")
        if validate_every:
            callbacks.append(ValidationBySteps(validate_every))
        if self.progress_bar and self.shard.rank == 0:
            callbacks.append(PhaseProgress())
        if self.compile_mode and isinstance(phase.forward_pass, PackedForward):
            torch.compiler.reset()  # its limit of eight shapes is per function, not per model
            phase.forward_pass.compile(mode=self.compile_mode)

        trainer = self._trainer(callbacks, validates=validation is not None)
        seed = stream_seed(phase.seed, phase.name)
        lengths = train.corpus.lengths if group_by_length else None
        order = TrainingSampler(
            len(train.corpus), batch_size, seed, self.shard, lambda: trainer.global_step, passes, lengths
        )
        fixed_shapes = Shapes.fixed(train.corpus, math.ceil(batch_size / self._batches_per_step))
        graphed_pass = self._graphed_pass(phase, callbacks, fixed_shapes)
        shapes = fixed_shapes if self.fixed_shapes or self.compile_mode or graphed_pass else Shapes()
        collator = Collator(train.corpus, train.labels, shapes, train.token_labels)
        with graphed_pass.graphed() if graphed_pass else nullcontext():
            trainer.fit(
                phase,
                loader(collator, order, self.loader_workers),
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

    @property
    def _batches_per_step(self) -> int:
        return self.shard.ranks * self.shard.accumulation

    def _graphed_pass(self, phase: Phase, callbacks: list[Callback], shapes: Shapes) -> PackedForward | None:
        """Give the phase's forward pass if it is to train through CUDA graphs, or say why it cannot."""
        if not self.cuda_graphs or self.compile_mode or self.trainer_arguments["accelerator"] != "cuda":
            return None
        if not isinstance(phase.forward_pass, PackedForward):
            obstacle = "it takes the padded path"
        elif self._batches_per_step > 1:
            obstacle = "its steps are split over devices or batches"
        elif not phase.has_one_pass:
            obstacle = "its objective may run the model several times in a step"
        elif may_change_model(callbacks):
            obstacle = "a callback or masker from outside Typhoon may change its model"
        elif shapes.rows * shapes.width > MOST_GRAPHED_TOKENS:
            obstacle = f"a batch may have more than {MOST_GRAPHED_TOKENS:,} tokens"
        else:
            return phase.forward_pass
        log.info(f"The {phase.name} phase runs without CUDA graphs, as {obstacle}.")
        return None

    def _evaluation_loader(self, examples: LabelledCorpus) -> DataLoader[Batch]:
        order = evaluation_order(examples.corpus, self.evaluation_batch_size, self.shard)
        return loader(Collator(examples.corpus, examples.labels), order)

    def _trainer(self, callbacks: Sequence[Callback], validates: bool = True) -> Trainer:
        # An unknown architecture may hold weights that its loss never reaches. No buffer changes.
        ddp: dict[str, Any] = {"find_unused_parameters": True, "broadcast_buffers": False}
        return Trainer(
            **self.trainer_arguments,
            strategy=DDPStrategy(**ddp) if self.shard.ranks > 1 else "auto",
            # Lightning would take a Slurm job for its own, and handle the signals that the launcher does.
            plugins=[self.cluster or LightningEnvironment(), AtomicCheckpointIO()],
            accumulate_grad_batches=self.shard.accumulation,
            callbacks=list(callbacks),
            logger=self.logger or False,
            max_epochs=-1,  # the phase stops itself
            limit_val_batches=None if validates else 0,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            default_root_dir=self.output_folder,
            # Lightning refuses a callback of a sort that is switched off, and else adds one of its own.
            enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
            enable_model_summary=False,
            enable_progress_bar=any(isinstance(each, ProgressBar) for each in callbacks),
        )


def tokens_seen(corpus: Corpus, settings: MlmSpec, seed: int, steps: int) -> int:
    """Count the tokens of the MLM phase's first steps, without padding, by drawing its batches again."""
    if not steps:
        return 0
    lengths = corpus.lengths
    epochs, further_steps = divmod(steps, math.ceil(len(corpus) / settings.batch_size))
    last_epoch = TrainingSampler(
        len(corpus),
        settings.batch_size,
        stream_seed(seed, "mlm"),
        Shard(),
        steps_done=lambda: steps - further_steps,
        lengths=lengths if settings.group_by_length else None,
    )
    tokens = epochs * lengths.sum()
    for _, examples in islice(last_epoch, further_steps):
        tokens += lengths[examples].sum()
    return int(tokens)


class ValidationBySteps(Callback):
    """Validates after every so many optimiser steps, in place of each epoch.

    Lightning's `val_check_interval` goes by a count of batches that each resume puts out by one.
    """

    def __init__(self, every: int) -> None:
        self.every = every

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        is_due = pl_module.step_ended and trainer.global_step % self.every == 0
        trainer.val_check_batch = 1 if is_due else sys.maxsize


class PhaseProgress(Callback):
    """Shows one progress bar for a whole phase."""

    def __init__(self) -> None:
        self._bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        steps = pl_module.optimisation.steps
        self._bar = tqdm(
            desc=pl_module.name, total=steps, initial=trainer.global_step, unit="step", mininterval=1
        )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        curve = pl_module.history.curve
        if curve:
            self._bar.set_postfix_str(f"loss {curve[-1]['loss']:.3f}", refresh=False)
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if self._bar is not None:
            self._bar.close()
