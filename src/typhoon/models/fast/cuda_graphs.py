"""An encoder's forward and backward pass as CUDA graphs.

A small batch leaves a GPU idle while Python launches its kernels one by one. A graph launches them at once.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from typhoon.models.fast.attention import Layout

Inputs = dict[str, Tensor | Layout]


class GraphedForward(nn.Module):
    """Records an encoder's training pass when it meets a new shape of batch, and replays it from then on.

    A graph writes to the same memory each time. So a step must have one forward and one backward pass, and
    nothing may change in the encoder but the values of its weights.

    Args:
        encoder: The module whose weights the pass trains.
        forward: Its ordinary pass.
    """

    def __init__(self, encoder: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.encoder = encoder
        self.forward = forward
        self._graphs: dict[tuple[torch.Size, ...], Callable[..., Any]] = {}
        self._trained: dict[str, Tensor] = {}
        self._memory_pool: Any = None

    def replay(self, *arguments: Any, **options: Any) -> Any:
        """Take the place of the encoder's `forward`. Evaluation gets the ordinary pass."""
        if not (self.encoder.training and torch.is_grad_enabled()):
            return self.forward(*arguments, **options)

        inputs = {name: value for name, value in options.items() if isinstance(value, Tensor | Layout)}
        shape = options["inputs_embeds"].shape, options["layout"].real.shape
        if shape not in self._graphs:
            self._graphs[shape] = self._record(inputs, arguments, options)
        return self._graphs[shape](inputs, tuple(self._trained.values()))

    def _record(self, sample: Inputs, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self._graphs:
            self._trained = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
            self._memory_pool = torch.cuda.graph_pool_handle()  # the shapes take turns, so they can share it
        is_mixed = torch.is_autocast_enabled("cuda")
        dtype = torch.get_autocast_dtype("cuda")

        def run(inputs: Inputs, weights: tuple[Tensor, ...]) -> Any:
            by_name = dict(zip(self._trained, weights, strict=True))
            # A cached cast of a weight would be left out of the graph, and go stale.
            with torch.autocast("cuda", dtype, enabled=is_mixed, cache_enabled=False):
                return functional_call(self, by_name, arguments, options | inputs)

        buffers = {name: _copy_of(value) for name, value in sample.items()}
        # These share the weights' memory, but no autograd node, which would belong to another stream.
        views = tuple(weight.detach().requires_grad_() for weight in self._trained.values())
        samples: Any = buffers, views
        with (
            torch.random.fork_rng([options["inputs_embeds"].device]),  # a trial pass draws dropout too
            torch.autocast("cuda", enabled=False),
            warnings.catch_warnings(),
        ):
            # PyTorch makes the trial pass on one stream and records on another, and then warns of that.
            warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
            return torch.cuda.make_graphed_callables(
                run, samples, num_warmup_iters=1, allow_unused_input=True, pool=self._memory_pool
            )


def _copy_of(value: Tensor | Layout) -> Tensor | Layout:
    if isinstance(value, Layout):
        return Layout(*(part.clone() for part in value))
    return value.detach().clone().requires_grad_(value.requires_grad)
