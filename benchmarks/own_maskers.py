"""Three ideas for experiment=across_tasks_explore, each meant to make MLM learn what a text is about."""

from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from typhoon.data.batch import Batch
from typhoon.data.corpus import Corpus
from typhoon.masking import AttentionMasking, IdfMasking, MaskingStrategy, PerTypeMasking, Vocabulary
from typhoon.masking.calibration import Proportional
from typhoon.masking.corruption import Corruption
from typhoon.masking.draws import draw
from typhoon.masking.protocols import LiveModel

_PRIOR_TEXTS = 4  # the weight of the whole corpus, beside a type's texts after its first


class TopicalMasking(PerTypeMasking):
    """Prefers the types whose texts are alike in their other tokens.

    `idf` spends much of its budget on types that occur once, which no context can foretell.
    """

    def __init__(self, rate: float = 0.3, final_rate: float | None = None) -> None:
        super().__init__(rate, final_rate, Proportional(cap=0.8))

    def prepare(
        self, vocabulary: Vocabulary, corpus: Corpus, seed: int = 0, corruption: Corruption | None = None
    ) -> Self:
        super().prepare(vocabulary, corpus, seed, corruption)
        rows = np.repeat(np.arange(len(corpus)), corpus.lengths)[corpus.maskable]
        columns = self.index_of.numpy()[corpus.token_ids[corpus.maskable]]
        counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(corpus), len(self.types)))
        self._weights = torch.from_numpy(likeness_of_contexts(counts.sign()))
        return self

    def weights(self) -> tuple[Tensor, Tensor]:
        return self._weights, torch.ones_like(self._weights, dtype=torch.bool)


def likeness_of_contexts(has_type: sparse.csr_array) -> np.ndarray:
    """For each type, the mean cosine of two TF-IDF vectors of texts that have it, less the type's own part.

    Args:
        has_type: [texts, types] 1 where a text has a type.
    """
    all_texts = has_type.shape[0]
    texts = has_type.sum(0)
    vectors = normalize((has_type * np.log(1 + all_texts / texts)).tocsr())
    squares = vectors**2

    # The sum over all pairs of some vectors is their sum's squared length, less each one's own.
    sums = has_type.T @ vectors
    over_pairs = (sums**2).sum(1) - texts
    own_part = sums.diagonal() ** 2 - squares.sum(0)
    likeness = (over_pairs - own_part) / np.maximum(texts * (texts - 1), 1)

    of_any_two = ((vectors.sum(0) ** 2).sum() - squares.sum()) / (all_texts * (all_texts - 1))
    trust = (texts - 1) / (texts - 1 + _PRIOR_TEXTS)
    return trust * likeness + (1 - trust) * of_any_two


class IdfAttentionMasking(AttentionMasking):
    """Prefers the tokens that are both rare and much attended to."""

    def prepare(
        self, vocabulary: Vocabulary, corpus: Corpus, seed: int = 0, corruption: Corruption | None = None
    ) -> Self:
        super().prepare(vocabulary, corpus, seed, corruption)
        by_type = IdfMasking().prepare(vocabulary, corpus)
        weights, _ = by_type.weights()
        self.idf = weights[by_type.index_of]
        return self

    def scores(self, batch: Batch, model: LiveModel) -> Tensor:
        return super().scores(batch, model) * self.idf[batch.token_ids]


class VariedRateMasking(MaskingStrategy):
    """Masks at random, with a rate for each text that is drawn evenly between 0 and twice `rate`.

    In a text that is mostly hidden, the topic is all that is left to go by. `rate` is 0.5 at most.
    """

    def pick(self, batch: Batch) -> Tensor:
        rates = 2 * self.rate * draw(self.seed, "rate of a text", batch, torch.zeros_like(batch.positions))
        return self.draw(batch, batch.positions) < rates
