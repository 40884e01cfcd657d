"""Linear layers and dropout that compute what PyTorch's do, faster on a CPU.

In float32 PyTorch multiplies through MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it
there, and is the slower everywhere else. And PyTorch's dropout draws one double per element, on one thread.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from typhoon.hardware import cpu_name

_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and _HAS_AVX512 and "AMD" in cpu_name()
_LEVELS = 2**16


def is_eager_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.compiler.is_compiling()


def _suits_onednn(inputs: Tensor) -> bool:
    return _PREFERS_ONEDNN and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def multiply(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias` on the CPU, outside autograd. `right` may be a transposed view at no cost."""
    if _suits_onednn(left):
        return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    product = left @ right.T  # `linear` would first copy the bias into every row, which takes longer
    return product if bias is None else product.add_(bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return multiply(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        flat_gradient = gradient.reshape(-1, weight.shape[0])
        flat_inputs = inputs.reshape(-1, weight.shape[1])
        return (
            multiply(gradient, weight.T),
            multiply(flat_gradient.T, flat_inputs.T) if ctx.needs_input_grad[1] else None,
            flat_gradient.sum(0) if ctx.needs_input_grad[2] else None,
        )


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if is_eager_cpu(inputs) and _suits_onednn(inputs):
            return _Linear.apply(inputs, self.weight, self.bias)
        return super().forward(inputs)


def dropout(inputs: Tensor, probability: float) -> Tensor:
    """Apply dropout with 16 random bits an element, from a generator that torch's own seeds."""
    dropped = round(probability * _LEVELS)
    if not is_eager_cpu(inputs) or not 0 < dropped < _LEVELS:
        return functional.dropout(inputs, probability)
    seed = int(torch.randint(2**62, ()))
    words = np.random.SFC64(seed).random_raw(inputs.numel() // 4 + 1)  # of 64 bits
    bits = words.view(np.uint16)[: inputs.numel()]
    kept = torch.from_numpy((bits >= dropped).view(np.uint8)).view(inputs.shape)
    return inputs * kept.to(inputs.dtype).mul_(_LEVELS / (_LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        return dropout(inputs, self.p) if self.training else inputs


def replaceable_modules(model: nn.Module) -> list[tuple[nn.Module, type, type]]:
    """Each module that has a kernel here, its class, and ours. Swapping classes keeps weights and ties."""
    ours: dict[type, type] = {nn.Dropout: Dropout}
    if _PREFERS_ONEDNN:
        ours[nn.Linear] = Linear
    replaceable = []
    for module in model.modules():
        stock_class = type(module)
        if stock_class in ours:
            replaceable.append((module, stock_class, ours[stock_class]))
    return replaceable
