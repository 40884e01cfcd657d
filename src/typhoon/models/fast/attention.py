"""Attention over a row of packed sequences. It alone sees padding: the dense layers never do."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

from typhoon.data.batch import Batch
from typhoon.models.fast import cpu_kernels

PACKED_ATTENTION = "typhoon_packed"
_SHORT_TEXT = 128  # tokens. Above that the weights take much memory, and the fused kernel is as fast


class Layout(NamedTuple):
    sources: Tensor  # [B, W] the place in the row of each padded place
    real: Tensor  # [B, W] bool
    slots: Tensor  # [T] the flat padded place of each token

    @classmethod
    def of(cls, batch: Batch) -> "Layout":
        sources, real = batch.padded_index()
        return cls(sources, real, slots=batch.rows * batch.width + batch.positions)

    def pad(self, packed: Tensor) -> Tensor:
        """[T, ...] to [B, W, ...]. Padding repeats a sequence's first token."""
        return packed.index_select(0, self.sources.flatten()).unflatten(0, self.sources.shape)


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    with_weights: bool = False,
    **_: Any,
) -> tuple[Tensor, Tensor | None]:
    """Takes [1, heads, T, head size] and returns [1, T, heads, head size], as transformers expects.

    `with_weights`, it also returns the attention weights, [B, heads, W, W].
    """
    visible = layout.real[:, None, None, :]
    width = visible.shape[-1]
    if sliding_window is not None:
        places = torch.arange(width, device=visible.device)
        near = (places[:, None] - places).abs() < sliding_window
        # A padded query may have no real key near it, and a softmax over nothing is NaN.
        visible = visible & (near | ~layout.real[:, None, :, None])

    # PyTorch's fused kernels keep no weights. That for the CPU has no dropout, and is slow on short texts.
    if with_weights or (cpu_kernels.is_eager_cpu(query) and (dropout or width <= _SHORT_TEXT)):
        output, weights = _plain_attention(query, key, value, layout, visible, dropout, scaling)
        return output, weights if with_weights else None

    query = _padded_heads(query, layout)
    key = _padded_heads(key, layout)
    value = _padded_heads(value, layout)
    multiple = 8 if query.is_cuda else 1
    output = fused_attention(query, key, value, visible, dropout, scaling, multiple)
    by_slot = output.transpose(1, 2).flatten(0, 1)  # [B * W, heads, head size]
    return by_slot.index_select(0, layout.slots)[None], None


def _plain_attention(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, visible: Tensor, dropout: float, scaling: float
) -> tuple[Tensor, Tensor]:
    """Attend by two batched products, and return the output and the weights.

    Each head's vectors are gathered straight into their place, so no tensor is copied to transpose it.
    """
    _, heads, tokens, size = query.shape
    sequences, width = layout.sources.shape
    head_numbers = torch.arange(heads, device=query.device)
    sources = (layout.sources[:, None] * heads + head_numbers[:, None]).flatten()

    def by_head(packed: Tensor) -> Tensor:
        vectors = packed.transpose(1, 2).reshape(tokens * heads, size)
        return vectors.index_select(0, sources).view(sequences * heads, width, size)

    scores = torch.bmm(by_head(query), by_head(key).mT).view(sequences, heads, width, width)
    penalty = torch.where(visible, 0.0, -torch.inf).to(scores.dtype)
    weights = penalty.add(scores, alpha=scaling).softmax(-1)
    output = torch.bmm(cpu_kernels.dropout(weights, dropout).flatten(0, 1), by_head(value))

    first_heads = layout.slots + layout.slots // width * (heads - 1) * width
    slots = (first_heads[:, None] + head_numbers * width).flatten()
    return output.view(-1, size).index_select(0, slots).view(1, tokens, heads, size), weights


def _padded_heads(packed: Tensor, layout: Layout) -> Tensor:
    """[1, heads, T, head size] to [B, heads, W, head size]."""
    by_token = packed[0].transpose(0, 1)
    return layout.pad(by_token).transpose(1, 2)


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor, dropout: float, scaling: float, multiple: int
) -> Tensor:
    """Attend with the heads filled up with zeros to a `multiple`, as CUDA's fused kernels need."""
    size = query.shape[-1]
    filler = -size % multiple
    if filler:
        query = functional.pad(query, (0, filler))
        key = functional.pad(key, (0, filler))
        value = functional.pad(value, (0, filler))
    output = functional.scaled_dot_product_attention(query, key, value, visible, dropout, scale=scaling)
    return output[..., :size]


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
