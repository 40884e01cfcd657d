"""The fine-tuning phase, for classes or a regression."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from typhoon.batch import Batch
from typhoon.models.active_embedding import ActiveEmbedding
from typhoon.models.metrics import score
from typhoon.models.packed_path import PackedPath
from typhoon.models.phase import Optimisation, Phase


class Classification(Phase):
    """Ends training with the weights of the first epoch that had the best validation score."""

    name = "finetune"

    def __init__(
        self,
        model: PreTrainedModel,
        optimisation: Optimisation,
        primary_metric: str,
        seed: int = 0,
        fast_path: bool = True,
        training_tokens: Tensor | None = None,
    ) -> None:
        """With the ids of all `training_tokens`, the fast path spares the optimiser the other embeddings."""
        super().__init__(model, optimisation, seed, fast_path)
        if training_tokens is not None and isinstance(self.path, PackedPath):
            embedding = model.get_input_embeddings()
            assert isinstance(embedding, torch.nn.Embedding)
            model.set_input_embeddings(ActiveEmbedding(embedding, training_tokens.long()))
        self.primary_metric = primary_metric
        self.best: dict[str, Any] = {}  # that epoch's number, score, weights and validation logits
        self.test_logits = torch.empty(0)  # of the latest `trainer.test`, in the corpus's order
        self._outputs: list[tuple[Tensor, ...]] = []

    def summed_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        assert batch.labels is not None
        logits = self.path.logits(batch)
        if logits.shape[1] == 1:
            losses = (logits[:, 0] - batch.labels) ** 2
        else:
            losses = functional.cross_entropy(logits, batch.labels, reduction="none")
        examples = batch.counted.sum()
        return (losses * batch.counted).sum(), examples, examples

    def validation_step(self, batch: Batch) -> None:
        labels = batch.example_ids if batch.labels is None else batch.labels
        columns = batch.example_ids, self.path.logits(batch).float(), labels
        self._outputs.append(tuple(column[batch.counted].cpu() for column in columns))

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        logits, labels = self._gather_outputs()
        scores = score(logits, labels)
        self.record_validation(scores)
        self.report({"validation_score": scores[self.primary_metric]})
        if not self.best or scores[self.primary_metric] > self.best["score"]:
            weights = {name: weight.to("cpu", copy=True) for name, weight in self.model.state_dict().items()}
            self.best = {
                "epoch": self.current_epoch + 1,
                "score": scores[self.primary_metric],
                "weights": weights,
                "logits": logits,
            }

    def on_train_end(self) -> None:
        if self.best:
            self.model.load_state_dict(self.best.pop("weights"))
        if isinstance(embedding := self.model.get_input_embeddings(), ActiveEmbedding):
            self.model.set_input_embeddings(embedding.full())

    def on_test_epoch_end(self) -> None:
        self.test_logits, _ = self._gather_outputs()

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"best_epoch": self.best["epoch"]}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["best"] = self.best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.best = checkpoint["best"]

    def _gather_outputs(self) -> tuple[Tensor, Tensor]:
        outputs, self._outputs = self._outputs, []
        if self.trainer.world_size > 1:
            by_rank: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(by_rank, outputs)
            outputs = [output for rank in by_rank for output in rank]
        example_ids, logits, labels = (torch.cat(column) for column in zip(*outputs, strict=True))
        order = example_ids.argsort()
        return logits[order], labels[order]
