"""The MLM phase. A `MaskingStrategy` callback masks each batch before it arrives here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from typhoon.data.batch import Batch
from typhoon.errors import InputError
from typhoon.models.corpus_vocabulary import CorpusVocabulary
from typhoon.models.dropout import seed_generator
from typhoon.models.fast.packed import PackedForward
from typhoon.models.live_model import LiveModel
from typhoon.models.optimisation import Optimisation
from typhoon.models.phase import Phase
from typhoon.models.weighted_sum import WeightedSum
from typhoon.seeds import stream_seed


@dataclass
class Trace:
    """What the latest batch's forward and backward leave for a masker to read."""

    embeddings: Tensor  # [V, d]
    picked: Tensor  # [P] places in the batch's row
    losses: Tensor  # [P]
    input_gradient: Tensor  # [T, d] of the summed loss by the word embeddings fed, times `loss_scale`
    loss_scale: Tensor  # all that multiplied the summed loss before backward, float16 scaling included

    def embeddings_of(self, token_ids: Tensor) -> Tensor:
        return self.embeddings.index_select(0, token_ids)


class MaskedLanguageModelling(Phase):
    """Trains a model to fill in the picked tokens, or on a weighted sum of objectives.

    Args:
        token_ids: The types of the training text, and the mask token. If they are given, the softmax and the
            optimiser cover only these. The validation loss is still over the whole vocabulary.
        objectives: Each `typhoon.objectives.Objective` and its weight, by name. With none, it is MLM alone.

    The other arguments are those of `Phase`.
    """

    name = "mlm"
    stand_in_remedy = "mlm.vocabulary=null"

    def __init__(
        self,
        model: PreTrainedModel,
        optimisation: Optimisation,
        seed: int = 0,
        fast_path: bool = True,
        token_ids: Tensor | None = None,
        objectives: Mapping[str, tuple[Any, float]] | None = None,
    ) -> None:
        super().__init__(model, optimisation, seed, fast_path)
        self.vocabulary = None if token_ids is None else CorpusVocabulary(model, token_ids)
        self.objectives = WeightedSum(objectives, model, seed) if objectives else None
        self._trace: Trace | None = None
        if isinstance(self.forward_pass, PackedForward):
            self.forward_pass.cuts_early = optimisation.dropout == 0

    @property
    def stand_in(self) -> CorpusVocabulary | None:
        return self.vocabulary

    @property
    def has_one_pass(self) -> bool:
        return self.objectives is None

    @property
    def trace(self) -> Trace:
        if self._trace is None:
            raise InputError(
                "The masker learns from the MLM loss, and the objective has no such term. Set masker=random, "
                "or add typhoon.objectives.Mlm to the objective."
            )
        return self._trace

    def live_model(self) -> LiveModel:
        """Give the model, as the callbacks have left it, to a masker that looks at it."""
        if self._is_shared:
            self._follow_callbacks()
        return LiveModel(self.forward_pass, self.vocabulary)

    def _after_optimizer_step(self) -> None:
        if self.vocabulary is not None:  # always, as every masker reads the embeddings through the trace
            self.vocabulary.write_back()

    def summed_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        model = LiveModel(self.forward_pass, self.vocabulary)
        if self.objectives is None:
            loss = self._traced(batch, lambda picked: model.losses_at(batch, picked)).sum()
        else:
            loss = self._weighted_loss(self.objectives, batch, model)
        if self._trace is not None:
            loss.register_hook(self._keep_loss_scale)
        return loss, batch.picked.sum(), batch.maskable.sum()

    def step_targets(self, counted: Tensor) -> Tensor:
        if self.objectives is None:
            return super().step_targets(counted)
        return self.objectives.first_terms_targets

    def curve_point(self, loss: float, targets: float, candidates: float) -> dict[str, float]:
        point = super().curve_point(loss, targets, candidates)
        if self.objectives is not None:
            point = self.objectives.curve_point()
        point["realised_rate"] = targets / max(candidates, 1)
        return point

    def _weighted_loss(self, objectives: WeightedSum, batch: Batch, model: LiveModel) -> Tensor:
        trainer = self.trainer
        # A part of a step has one number, whether ranks or accumulation split the step.
        part = self._batch_idx * trainer.world_size + self.global_rank
        first = objectives.terms[0]
        losses = []
        for name, objective in zip(objectives.names, objectives.terms, strict=True):
            if objective is first and first.is_mlm:  # with the dropout that MLM alone would have
                losses.append(self._traced(batch, lambda _: first.losses(batch, model)))
            else:
                seed_generator(self.device, stream_seed(self.seed, "objective", name, batch.epoch, part))
                losses.append(objective.losses(batch, model))

        fills_step = (self._batch_idx + 1) % trainer.accumulate_grad_batches == 0
        return objectives.summed_loss(losses, self, ends_step=fills_step or trainer.is_last_batch)

    def _traced(self, batch: Batch, losses_at: Callable[[Tensor], Tensor]) -> Tensor:
        """Compute the MLM losses at the picked places, and leave their trace for a masker."""
        embedding = self.own_model.get_input_embeddings()
        picked = batch.picked.nonzero()[:, 0]  # the step's one host synchronisation
        pending = torch.empty(0)
        trace = Trace(_matrix_of(embedding).detach(), picked, pending, pending, pending)

        def keep_input_gradient(gradient: Tensor) -> None:
            trace.input_gradient = self.forward_pass.per_token(batch, gradient)

        # Not `embedding.weight.grad`: that includes the tied decoder's gradient.
        def watch(module: nn.Module, inputs: Any, embedded: Tensor) -> Tensor:
            if not embedded.requires_grad:  # the embeddings are frozen, and a masker still needs the gradient
                embedded = embedded.requires_grad_().clone()
            embedded.register_hook(keep_input_gradient)
            return embedded

        with embedding.register_forward_hook(watch, prepend=True):
            losses = losses_at(picked)
        trace.losses = losses.detach()
        self._trace = trace
        return losses

    def _keep_loss_scale(self, gradient: Tensor) -> None:
        if self.objectives is not None:
            gradient = gradient * self.objectives.weights[0]
        self.trace.loss_scale = gradient

    def on_validation_epoch_start(self) -> None:
        self._validation_sums = torch.zeros(2, dtype=torch.float64, device=self.device)

    def validation_step(self, batch: Batch) -> None:
        picked = batch.picked.nonzero()[:, 0]
        losses = self.forward_pass.token_losses(batch, picked)
        self._validation_sums += torch.stack([losses.double().sum(), batch.picked.sum()])

    def on_validation_epoch_end(self) -> None:
        loss, targets = self.sum_over_ranks(self._validation_sums).tolist()
        if targets:
            self.record_validation({"fixed_mask_loss": loss / targets})

    def summary(self) -> dict[str, Any]:
        _, targets, candidates = self.history.totals[0].tolist()
        validation = self.history.validation
        summary = super().summary()
        summary["realised_rate"] = targets / candidates if candidates else None
        summary["fixed_mask_loss"] = validation[-1]["fixed_mask_loss"] if validation else None
        return summary


class HeadWarmup(MaskedLanguageModelling):
    """A phase before the MLM phase, for a head that never trained. Its caller freezes the encoder."""

    name = "mlm.head_warmup"

    def summed_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        losses = self.live_model().mlm_losses(batch)  # with no trace, backward ends at the head
        return losses.sum(), batch.picked.sum(), batch.maskable.sum()


def _matrix_of(embedding: nn.Module) -> Tensor:
    """Find an embedding's matrix. An adapter's wrapper may have it only in the layer that it wraps."""
    for module in embedding.modules():
        weight = getattr(module, "weight", None)
        if isinstance(weight, Tensor):
            return weight
    raise InputError("A callback replaced the input embeddings by a layer that has no weight.")
