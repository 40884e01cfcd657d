"""Trains one network to give a blend's probabilities."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard
from typhoon.data.tokenise import tokenise
from typhoon.models.backbone import Backbone
from typhoon.models.corpus_vocabulary import can_cut_vocabulary, types_with_mask
from typhoon.models.fast.packed import has_fast_path
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.mean_pooled import MeanPooled
from typhoon.models.optimisation import Optimisation
from typhoon.objectives.distillation import Distillation
from typhoon.stats.resampling import Array
from typhoon.tables.rows import Row
from typhoon.training.trainer import PhaseTrainer

log = logging.getLogger(__name__)

_BATCH_SIZE = 32
_HEAD_LEARNING_RATE = 3e-3
_MOST_TOKENS = 512
_SECONDS_BETWEEN_NOTES = 30


@dataclass(frozen=True)
class Recipe:
    """Where a student starts, and how long it trains if the time allows."""

    path: str
    learning_rate: float
    epochs: int
    least_steps: int
    layers: int | None = None  # the first ones, that are kept
    masks_texts: bool = False  # whether it also learns from masked copies, which the blend labels anew


@dataclass(frozen=True)
class Student:
    network: MeanPooled
    tokenizer: Any
    max_length: int
    steps: int
    planned_steps: int


class EndInTime(Callback):
    """Ends a phase by a deadline. If that comes first, the learning rate falls by the clock."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def on_train_start(self, *_: Any) -> None:
        self._seconds = max(self.deadline - time.monotonic(), 1e-3)
        self._noted = time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        share_left = max(self.deadline - time.monotonic(), 0) / self._seconds
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = min(group["lr"], share_left * group["initial_lr"])

    def on_train_batch_end(self, trainer: Trainer, phase: Any, *_: Any) -> None:
        now = time.monotonic()
        trainer.should_stop |= now > self.deadline
        if now - self._noted > _SECONDS_BETWEEN_NOTES:
            log.info(f"The student is at step {trainer.global_step:,} of {phase.optimisation.steps:,}.")
            self._noted = now


def load_backbone(recipe: Recipe, seed: int) -> Backbone:
    backbone = Backbone(recipe.path, seed)
    model = backbone.masked_lm
    encoder: Any = getattr(model.base_model, "encoder", None)
    if recipe.layers and hasattr(encoder, "layer"):
        encoder.layer = encoder.layer[: recipe.layers]
        model.config.num_hidden_layers = len(encoder.layer)
    return backbone


def distil(
    backbone: Backbone,
    recipe: Recipe,
    rows: list[Row],
    probabilities: Array,
    has_topics: bool,
    deadline: float,
    device: torch.device,
    callbacks: Sequence[Callback] = (),
) -> Student:
    """Train the backbone, in place, in an adaptation phase whose objective is distillation.

    Args:
        probabilities: [rows, classes] the teacher's.
        deadline: By `time.monotonic`.
        callbacks: Such as a masker, under which the student reads masked texts.
    """
    model = backbone.masked_lm
    max_length = min(backbone.longest or _MOST_TOKENS, _MOST_TOKENS)
    corpus = tokenise(rows, backbone.tokenizer, max_length)
    types = None
    if can_cut_vocabulary(model):
        types = types_with_mask(corpus, backbone.tokenizer.mask_token_id)

    steps = max(recipe.epochs * math.ceil(len(rows) / _BATCH_SIZE), recipe.least_steps)
    plan = Optimisation(steps, recipe.learning_rate, dropout=0, head_learning_rate=_HEAD_LEARNING_RATE)
    objective = Distillation(probabilities.shape[1], has_topics)
    objectives = {"distillation": (objective, 1.0)}
    phase = MaskedLanguageModelling(model, plan, backbone.seed, has_fast_path(model), types, objectives)

    is_on_gpu = device.type == "cuda"
    trainer = PhaseTrainer(
        {"accelerator": device.type, "devices": [device.index] if is_on_gpu else 1}, Shard()
    )
    examples = LabelledCorpus(corpus, probabilities.astype(np.float32))
    trainer.fit(phase, examples, None, _BATCH_SIZE, [EndInTime(deadline), *callbacks], group_by_length=True)

    network = MeanPooled(model.base_model)
    network.head = objective.head
    return Student(network.cpu().eval(), backbone.tokenizer, max_length, phase.summary()["steps"], steps)
