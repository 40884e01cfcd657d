"""Scores per token type for the static masker, from training data alone."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from typhoon.batch import Batch
from typhoon.data.batches import Packer, Share, evaluation_order
from typhoon.data.corpus import Corpus
from typhoon.masking.estimators import ShrunkMean
from typhoon.models.padded_path import PaddedPath

BATCH_SIZE = 16
PRIOR_BATCHES = 16


def _batches(
    corpus: Corpus, labels: Sequence[float] | None, device: torch.device, about: int | None = None
) -> Iterator[Batch]:
    """All batches, or about that many, spread over the lengths."""
    packer, order = Packer(corpus, labels), evaluation_order(corpus, BATCH_SIZE, Share())
    return (packer[key].to(device) for key in order[:: max(1, len(order) // about) if about else 1])


def task_guided(classifier: PreTrainedModel, corpus: Corpus, labels: Sequence[float]) -> Tensor:
    """How much the classifier depends on each type, after Selective Masking (Gu et al. 2020).

    A position's share of |gradient . embedding| in its sequence, where 1 is average, so that no example
    outweighs another. The gradient is of the true class's margin, which stays alive when the loss is near 0.
    """
    path, embeddings, fed = PaddedPath(classifier.eval()), classifier.get_input_embeddings(), []
    state = torch.zeros(2, classifier.config.vocab_size, dtype=torch.float64)
    with embeddings.register_forward_hook(lambda module, inputs, output: fed.append(output)):
        for batch in _batches(corpus, labels, classifier.device):
            assert batch.labels is not None
            margins = _margins(path.logits(batch), batch.labels)
            (gradient,) = torch.autograd.grad(margins.sum(), fed[-1])
            effects = (
                path.per_token(batch, gradient * fed.pop().detach()).sum(1).abs()[batch.maskable].double()
            )
            rows, tokens = batch.rows[batch.maskable], batch.token_ids[batch.maskable]
            row_means = torch.bincount(rows, effects) / torch.bincount(rows)
            shares = (effects / row_means[rows]).nan_to_num(1.0).cpu()
            state.index_add_(1, tokens.cpu(), torch.stack([shares, torch.ones_like(shares)]))
    return ShrunkMean().weights(state)


def _margins(logits: Tensor, labels: Tensor) -> Tensor:
    if logits.shape[1] == 1:
        return logits[:, 0]
    is_true = functional.one_hot(labels, logits.shape[1]).bool()
    return logits[is_true] - logits.masked_fill(is_true, -torch.inf).logsumexp(1)


@torch.no_grad()
def domain_contrast(masked_lm: PreTrainedModel, corpus: Corpus, mask_id: int) -> Tensor:
    """The log of each type's frequency in the task over the model's prior, after Difference-Masking.

    The prior is the model's mean prediction with every word masked, in sequences of the task's lengths.
    """
    path, size = PaddedPath(masked_lm.eval()), masked_lm.config.vocab_size
    prior = torch.zeros(size, dtype=torch.float64)
    for batch in _batches(corpus, None, masked_lm.device, about=PRIOR_BATCHES):
        batch.inputs = batch.token_ids.masked_fill(batch.maskable, mask_id)
        logits = path.per_token(batch, path.logits(batch))[batch.maskable]
        prior += logits.softmax(1).sum(0).cpu()
    counts = torch.from_numpy(corpus.type_counts(size)).double()
    return (counts / counts.sum()).log() - (prior / prior.sum()).clamp_min(1e-30).log()
