"""Two ways to fine-tune a copy of a sentence encoder. Both keep its pooling, dense layers and prompt."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from typhoon.auto.encoders import in_half_precision
from typhoon.auto.linear import Head, Indices
from typhoon.inference.sentence_vectors import SentenceVectors
from typhoon.tables.rows import Row

BATCH_SIZE = 32

# A step reads a random part of a longer text, which bounds its time and its memory.
CONTRASTIVE_CHARACTERS = 400
SUPERVISED_CHARACTERS = 1000

_LEAST_OF_A_CLASS = 4  # in a contrastive batch
_TEMPERATURE = 0.2
_LEARNING_RATE_BY_WIDTH = 0.04  # 1e-4 for vectors of 384, and half of that for a base-size encoder


def contrastive_steps(labelled_rows: int) -> int:
    """Two epochs, within limits."""
    return min(max(2 * labelled_rows // BATCH_SIZE, 20), 150)


def supervised_steps(labelled_rows: int) -> int:
    """Three epochs, or more if those are short."""
    return max(3 * labelled_rows // BATCH_SIZE, 50)


def contrastive_loss(vectors: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of finding each other text of a text's class among the batch (Khosla et al. 2020)."""
    is_itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    logits = (vectors @ vectors.T / _TEMPERATURE).masked_fill(is_itself, -1e4)
    is_same_class = (labels[:, None] == labels) & ~is_itself
    return -logits.log_softmax(1)[is_same_class].sum() / is_same_class.sum().clamp(min=1)


def tune_contrastively(
    frozen: SentenceVectors, rows: Sequence[Row], labels: Indices, seed: int, before_step: Callable[[], None]
) -> SentenceVectors:
    """Draw the texts of each class together."""
    generator = np.random.default_rng(seed)
    batches = [_balanced_batch(labels, generator) for _ in range(contrastive_steps(len(rows)))]
    targets = torch.as_tensor(labels, device=frozen.encoder.device)

    def loss(vectors: Tensor, batch: Indices) -> Tensor:
        return contrastive_loss(vectors, targets[batch])

    return _train_copy(frozen, rows, CONTRASTIVE_CHARACTERS, batches, loss, seed, before_step)


def tune_under_head(
    frozen: SentenceVectors,
    rows: Sequence[Row],
    losses: Callable[[Tensor, Indices], Tensor],
    head: Head,
    seed: int,
    before_step: Callable[[], None],
) -> SentenceVectors:
    """Train under a `head` that was fitted to the frozen vectors, so that no step is wasted on a random one.

    `losses` takes a batch's logits, and the places of its rows.
    """
    generator = np.random.default_rng(seed)
    steps = supervised_steps(len(rows))
    epochs = steps * BATCH_SIZE // len(rows) + 1
    order = np.concatenate([generator.permutation(len(rows)) for _ in range(epochs)])
    batches = list(order[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE))
    weight = torch.as_tensor(head.weight, device=frozen.encoder.device)
    bias = torch.as_tensor(head.bias, device=frozen.encoder.device)

    def loss(vectors: Tensor, batch: Indices) -> Tensor:
        return losses(vectors @ weight + bias, batch).mean()

    return _train_copy(frozen, rows, SUPERVISED_CHARACTERS, batches, loss, seed, before_step)


def _train_copy(
    frozen: SentenceVectors,
    rows: Sequence[Row],
    most_characters: int,
    batches: list[Indices],
    loss: Callable[[Tensor, Indices], Tensor],
    seed: int,
    before_step: Callable[[], None],
) -> SentenceVectors:
    features = copy.deepcopy(frozen)
    encoder = features.encoder
    # The embedding tables stay as they are, which halves a step's update.
    for module in encoder.modules():
        if isinstance(module, nn.Embedding):
            module.requires_grad_(False)

    width = features.of_rows([rows[0][:1]]).shape[1]
    optimiser = torch.optim.AdamW(encoder.parameters(), _LEARNING_RATE_BY_WIDTH / width, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))

    encoder.train()
    generator = np.random.default_rng([seed, 1])
    with torch.random.fork_rng([encoder.device] if encoder.device.type == "cuda" else []):
        torch.manual_seed(seed)
        for batch in batches:
            before_step()
            parts = [_random_part(rows[place], most_characters, generator) for place in batch]
            with in_half_precision(encoder.device):
                vectors = features.embed(parts, batch_size=8)
            loss(vectors, batch).backward()
            nn.utils.clip_grad_norm_(encoder.parameters(), 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return features


def _random_part(row: Row, most_characters: int, generator: np.random.Generator) -> Row:
    parts = []
    for text in row:
        start = generator.integers(max(0, len(text) - most_characters) + 1)
        parts.append(text[start : start + most_characters])
    return tuple(parts)


def _balanced_batch(labels: Indices, generator: np.random.Generator) -> Indices:
    """Draw some classes, and equally many rows of each."""
    classes = generator.permutation(np.unique(labels))[: BATCH_SIZE // _LEAST_OF_A_CLASS]
    batch = []
    for label in classes:
        rows = generator.permutation(np.flatnonzero(labels == label))
        batch.append(rows[: BATCH_SIZE // len(classes)])
    return np.concatenate(batch)
