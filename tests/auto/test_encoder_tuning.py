"""Fine-tuning a sentence encoder."""

import numpy as np
import pytest
import torch

from tests import tiny
from typhoon.auto import encoder_tuning
from typhoon.auto.linear import fit_head
from typhoon.inference.sentence_vectors import SentenceVectors


@pytest.fixture(scope="module")
def frozen(backbone_folder):
    return SentenceVectors(str(backbone_folder))


def test_the_loss_equals_a_literal_one():
    vectors, labels = torch.randn(6, 4, generator=torch.Generator().manual_seed(0)), [0, 0, 0, 1, 1, 2]
    odds = (vectors @ vectors.T / 0.2).double().exp()
    losses = [
        -(odds[one, other] / sum(odds[one, any_] for any_ in range(6) if any_ != one)).log()
        for one in range(6)
        for other in range(6)
        if one != other and labels[one] == labels[other]
    ]
    assert encoder_tuning.contrastive_loss(vectors, torch.tensor(labels)) == pytest.approx(
        np.mean(losses), 1e-4
    )
    assert encoder_tuning.contrastive_loss(vectors, torch.arange(6)) == 0


def test_tuning_draws_a_class_together_repeatably_and_leaves_the_original_alone(frozen, monkeypatch):
    monkeypatch.setattr(
        encoder_tuning, "_LEARNING_RATE_BY_WIDTH", 0.3
    )  # the tiny encoder starts from nothing
    labels = np.arange(12) % 2
    texts = [
        f"{['cat', 'far'][label]} {text}" for label, text in zip(labels, tiny.sentences(12), strict=True)
    ]
    rows, state = [(text,) for text in texts], torch.get_rng_state()
    before = frozen.of_rows(rows)
    after, again = (
        encoder_tuning.tune_contrastively(frozen, rows, labels, 0, lambda: None).of_rows(rows)
        for _ in range(2)
    )
    losses = [
        encoder_tuning.contrastive_loss(torch.tensor(each), torch.tensor(labels)) for each in (before, after)
    ]
    assert losses[1] < losses[0] - 0.1
    np.testing.assert_array_equal(after, again)
    np.testing.assert_array_equal(frozen.of_rows(rows), before)
    assert torch.equal(torch.get_rng_state(), state)


def test_tuning_under_a_head_lowers_its_loss_also_on_pairs(frozen, monkeypatch):
    monkeypatch.setattr(encoder_tuning, "supervised_steps", lambda rows: 10)
    rows = list(zip(tiny.sentences(20), tiny.sentences(20, seed=1), strict=True))
    labels = torch.arange(20) % 2
    head = fit_head(frozen.of_rows(rows), labels.numpy())

    def losses(logits, batch):
        return torch.nn.functional.cross_entropy(logits, labels[batch].to(logits.device), reduction="none")

    tuned = encoder_tuning.tune_under_head(frozen, rows, losses, head, 0, lambda: None)
    before, after = (
        losses(torch.tensor(head(each.of_rows(rows))), slice(None)).mean() for each in (frozen, tuned)
    )
    assert after < before - 0.01
