"""The MLM decoder and its cross-entropy as one operation."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from typhoon.models.fast.cpu_kernels import is_eager_cpu, product_for


def vocabulary_loss(features: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
    """The [P] cross-entropies of `features @ weight.T + bias`, for features [P, d] and weight [V, d]."""
    if not is_eager_cpu(features):
        logits = functional.linear(features, weight, bias)
        return functional.cross_entropy(logits, targets, reduction="none")
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    with torch.autocast("cpu", enabled=False):
        bias = None if bias is None else bias.to(dtype)
        return _VocabularyLoss.apply(features.to(dtype), weight.to(dtype), bias, targets)


class _VocabularyLoss(torch.autograd.Function):
    """Holds one [P, V] tensor, where autograd holds four: the logits turn into their own gradient."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
        logits = product_for(weight)(features, weight, bias)
        probabilities = torch.softmax(logits, -1, out=logits)
        right = probabilities.gather(1, targets[:, None])
        errors = probabilities.scatter_(1, targets[:, None], right - 1)  # the gradient by the logits
        ctx.save_for_backward(features, weight, errors)
        right = right[:, 0].to(torch.promote_types(right.dtype, torch.float32))
        # Underflow caps a reported loss at 87 nats in float32. The gradient is not affected.
        return -right.clamp_min(torch.finfo(right.dtype).tiny).log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None, None]:
        features, weight, errors = ctx.saved_tensors
        gradient = gradient.to(errors.dtype)[:, None]
        multiply = product_for(weight)
        by_features = multiply(errors, weight.T, None) * gradient
        by_weight = multiply(errors.T, (features * gradient).T, None) if ctx.needs_input_grad[1] else None
        by_bias = (gradient.T @ errors)[0] if ctx.needs_input_grad[2] else None
        return by_features, by_weight, by_bias, None
