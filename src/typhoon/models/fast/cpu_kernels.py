"""Linear layers and dropout that compute what PyTorch's do, faster on a CPU.

In float32 PyTorch multiplies through MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it
there, and is the slower everywhere else. And PyTorch's dropout draws one double per element, on one thread.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from typhoon.hardware import cpu_name

_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and _HAS_AVX512 and "AMD" in cpu_name()
_LEAST_ONEDNN_WIDTH = 384  # it builds a kernel for each size of batch, which a narrow layer does not repay
_LEVELS = 2**16

# `left @ right.T + bias`, outside autograd. `right` may be a transposed view at no cost.
Product = Callable[[Tensor, Tensor, Tensor | None], Tensor]


def is_eager_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.compiler.is_compiling()


def product_for(weight: Tensor) -> Product:
    """Choose how to multiply with a layer's weight, and with its gradient, on the CPU."""
    return _onednn_product if _suits_onednn(weight) else _plain_product


def _suits_onednn(weight: Tensor) -> bool:
    is_float32 = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _PREFERS_ONEDNN and is_float32 and min(weight.shape) >= _LEAST_ONEDNN_WIDTH


def _onednn_product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def _plain_product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product = left @ right.T  # `linear` would first copy the bias into every row, which takes longer
    return product if bias is None else product.add_(bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        flat_gradient = gradient.reshape(-1, weight.shape[0])
        flat_inputs = inputs.reshape(-1, weight.shape[1])
        return (
            _onednn_product(gradient, weight.T, None),
            _onednn_product(flat_gradient.T, flat_inputs.T, None) if ctx.needs_input_grad[1] else None,
            flat_gradient.sum(0) if ctx.needs_input_grad[2] else None,
        )


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if is_eager_cpu(inputs) and _suits_onednn(self.weight):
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
    replaceable: list[tuple[nn.Module, type, type]] = []
    for module in model.modules():
        if type(module) is nn.Dropout:
            replaceable.append((module, nn.Dropout, Dropout))
        elif type(module) is nn.Linear and _suits_onednn(module.weight):
            replaceable.append((module, nn.Linear, Linear))
    return replaceable
