from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse

from benchmarks.own_maskers import (
    IdfAttentionMasking,
    TopicalMasking,
    VariedRateMasking,
    likeness_of_contexts,
)
from tests import tiny


def literal_likeness(has_type):
    vectors = has_type * np.log(1 + len(has_type) / has_type.sum(0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    of_any_two = np.mean([one @ other for one, other in combinations(vectors, 2)])
    found = []
    for column, texts in enumerate(has_type.T.astype(bool)):
        contexts = np.delete(vectors[texts], column, axis=1)
        own = [one @ other for one, other in combinations(contexts, 2)] or [0]
        found.append(np.average([np.mean(own), of_any_two], weights=[texts.sum() - 1, 4]))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_likeness_of_contexts_equals_the_literal_one(seed):
    has_type = np.random.default_rng(seed).random((30, 12)) < np.linspace(0, 0.7, 12)
    has_type = (has_type | np.tile(np.eye(12, dtype=bool), (3, 1))[:30]).astype(float)
    has_type[1:, 0] = 0  # a type of one text
    has_type[:, -1] = 1  # and one of all
    assert likeness_of_contexts(sparse.csr_array(has_type)) == pytest.approx(literal_likeness(has_type))


@pytest.mark.parametrize("strategy", [TopicalMasking, VariedRateMasking])
@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_the_budget_is_met(strategy, rate):
    corpus = tiny.corpus(tiny.sentences(4000))
    batch = strategy(rate).prepare(tiny.vocabulary(), corpus).mask(tiny.whole(corpus))
    assert batch.picked.sum() / batch.maskable.sum() == pytest.approx(rate, abs=0.02)


def test_a_token_scores_its_attention_times_its_idf():
    corpus = tiny.corpus(tiny.sentences(40))
    batch = tiny.whole(corpus)
    attention = torch.rand(len(batch.token_ids), generator=torch.Generator().manual_seed(0))
    model = SimpleNamespace(attention=lambda batch, layer: attention)
    scores = IdfAttentionMasking().prepare(tiny.vocabulary(), corpus).scores(batch, model)

    tokens = batch.token_ids[batch.maskable].tolist()
    counts = Counter(tokens)
    idf = [max(0.1, np.log(40 / counts[token])) for token in tokens]
    assert len(set(idf)) > 1
    assert (scores / attention)[batch.maskable].tolist() == pytest.approx(idf)
