"""The base of all masking strategies."""

from typing import Any, Self

import torch
from lightning import Callback, Trainer
from torch import Tensor

from typhoon.batch import Batch
from typhoon.data.corpus import Corpus
from typhoon.masking.corruption import Corruption, MaskOnly
from typhoon.masking.draws import draw
from typhoon.masking.vocabulary import Vocabulary


class MaskingStrategy(Callback):
    """Masks each training batch on its device, just before the step. A subclass gives `pick`.

    `rate` is the expected share of maskable tokens picked. With `final_rate` it moves there linearly.
    """

    def __init__(self, rate: float = 0.3, final_rate: float | None = None) -> None:
        self.first_rate = rate
        self.final_rate = rate if final_rate is None else final_rate
        self.rate = rate  # for the coming step

    def prepare(
        self, vocabulary: Vocabulary, corpus: Corpus, seed: int = 0, corruption: Corruption | None = None
    ) -> Self:
        """Call it once, with the text to be masked. A subclass may extend it to study that text."""
        self.vocabulary = vocabulary
        self.seed = seed
        self.corruption = corruption or MaskOnly()
        self.corruption.prepare(vocabulary, seed)
        return self

    def pick(self, batch: Batch) -> Tensor:
        """[T] bool, with a share `self.rate` of the maskable positions true. Others are ignored."""
        raise NotImplementedError

    def draw(self, batch: Batch, units: Tensor) -> Tensor:
        """[T] uniform numbers, new in each epoch. Tokens of one sequence with the same unit share one."""
        return draw(self.seed, "mask", batch, units)

    def mask(self, batch: Batch) -> Batch:
        batch.picked = self.pick(batch) & batch.maskable
        batch.inputs = torch.where(batch.picked, self.corruption.replacements(batch), batch.token_ids)
        return batch

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, Tensor):
                setattr(self, name, value.to(pl_module.device))

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        progress = trainer.global_step / max(pl_module.optimisation.steps - 1, 1)
        self.rate = self.first_rate + (self.final_rate - self.first_rate) * progress
        self.mask(batch)
