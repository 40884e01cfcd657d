"""Typhoon's first part: a number per position, and what a step's numbers say of each token type."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from typhoon.batch import Batch

if TYPE_CHECKING:
    from typhoon.models.masked_lm import Trace

UNPICKED, PICKED = 0, 1


@dataclass(frozen=True)
class Signal:
    """With `sign=1` a higher signal is masked more; with -1, less."""

    sign: int = 1

    def at_positions(self, batch: Batch, trace: "Trace") -> Tensor:
        """[T] values. A gradient is that of the summed loss."""
        raise NotImplementedError

    def per_type(self, means: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """A step's estimate for each type, and the number of positions behind it.

        `means` and `counts` are [2, types]: over the unpicked maskable positions, then the picked ones.
        """
        raise NotImplementedError


class PickedSaliency(Signal):
    """The loss's derivative by the one-hot coordinate of the true token, where that token was picked."""

    def at_positions(self, batch: Batch, trace: "Trace") -> Tensor:
        true_embeddings = trace.embeddings.index_select(0, batch.token_ids)
        return true_embeddings.mul_(trace.input_gradient).sum(1) / trace.loss_scale

    def per_type(self, means: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        return means[PICKED] * self._to_mean_loss(counts), counts[PICKED]

    def _to_mean_loss(self, counts: Tensor) -> Tensor:
        return self.sign / counts[PICKED].sum().clamp_min(1)


class SignedSaliency(PickedSaliency):
    """The paper's: the mean saliency where a type was picked, minus the mean where it was not."""

    def per_type(self, means: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        estimate = (means[PICKED] - means[UNPICKED]).mul_(self._to_mean_loss(counts))
        return estimate, counts[PICKED] + counts[UNPICKED]


class Loss(Signal):
    """The MLM loss at picked positions: hard tokens first or, with `sign=-1`, easy ones."""

    def at_positions(self, batch: Batch, trace: "Trace") -> Tensor:
        return torch.zeros_like(batch.token_ids, dtype=trace.losses.dtype).index_copy(
            0, trace.picked, trace.losses
        )

    def per_type(self, means: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        return means[PICKED] * self.sign, counts[PICKED]
