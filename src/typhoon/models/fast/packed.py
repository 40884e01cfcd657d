"""The fast forward pass: no padding, and no work that a head does not read."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from typhoon.data.batch import Batch
from typhoon.models.backbone import first_position
from typhoon.models.corpus_vocabulary import Decoder
from typhoon.models.fast.attention import PACKED_ATTENTION, Layout
from typhoon.models.fast.cpu_kernels import replaceable_modules
from typhoon.models.fast.cuda_graphs import GraphedForward
from typhoon.models.fast.vocabulary_loss import vocabulary_loss
from typhoon.models.outline import has_hooks, layer_identities
from typhoon.models.padded import PaddedForward, running

PICKED_MULTIPLE = 16  # few shapes, as for the batch's tokens


@dataclass(frozen=True)
class Family:
    """Where a classifier's hidden states go back to one row per sequence.

    For a head that reads the first token alone, it is just after the last attention: only that token goes on.
    """

    unpack_before: Callable[[Any], nn.Module]
    reads_all_tokens: bool = False


_BERT = Family(lambda base: base.encoder.layer[-1].attention.output)

# A family belongs here only with a test that it equals the padded forward pass.
FAMILIES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": Family(lambda base: base.transformer.layer[-1].sa_layer_norm),
    "modernbert": Family(lambda base: base.final_norm, reads_all_tokens=True),
}


def has_fast_path(model: PreTrainedModel) -> bool:
    return model.config.model_type in FAMILIES and not getattr(model.config, "is_decoder", False)


def _with_filler(picked: Tensor) -> Tensor:
    filler = -len(picked) % PICKED_MULTIPLE if len(picked) else PICKED_MULTIPLE
    return functional.pad(picked, (0, filler))


class PackedForward(PaddedForward):
    """Runs a model on the packed row itself. Between its calls, the model is the stock one."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__(model)
        self._family = FAMILIES[model.config.model_type]
        self._layers = layer_identities(model)
        self._kernels = replaceable_modules(model)
        self._layout: Layout
        self._forwards: dict[nn.Module, Callable[..., Any]] = {}
        self.cuts_early = False  # true spares work, but would let the picks change dropout's draws
        if type(model).__name__.endswith("ForSequenceClassification"):
            self._unpack_before(self._family.unpack_before(model.base_model))

    def suits_model(self) -> bool:
        """Whether the model still has the layers that it had, and none that this pass would bypass."""
        if layer_identities(self.model) != self._layers:
            return False
        decoder = self.model.get_output_embeddings()
        if decoder is None:  # a classifier has none
            return True
        # The loss is computed from the decoder's weights, without a call of it.
        return isinstance(decoder, nn.Linear) and not has_hooks(decoder)

    def compile(self, **options: Any) -> None:
        """Compile the encoder for training. Heads and evaluation see too many shapes to gain from it."""
        encoder = self.model.base_model
        eager = encoder.forward
        compiled = torch.compile(eager, dynamic=False, **options)

        def forward(*args: Any, **kwargs: Any) -> Any:
            return compiled(*args, **kwargs) if encoder.training else eager(*args, **kwargs)

        self._forwards[encoder] = forward

    @contextmanager
    def graphed(self) -> Iterator[None]:
        """Train the encoder through CUDA graphs for a while. The heads see too many shapes for them."""
        encoder = self.model.base_model

        def forward(*arguments: Any, **options: Any) -> Any:
            self._layout = options["layout"]  # a graph has a copy of its own
            return type(encoder).forward(encoder, *arguments, **options)

        self._forwards[encoder] = GraphedForward(encoder, forward).replay
        try:
            yield
        finally:
            del self._forwards[encoder]
            gc.collect()  # the graphs are in reference cycles, and hold much of the GPU's memory

    def token_losses(self, batch: Batch, picked: Tensor, decoder: Decoder | None = None) -> Tensor:
        count = len(picked)
        picked = _with_filler(picked)
        targets = batch.token_ids[picked]

        own_decoder = self.model.get_output_embeddings()
        with running({own_decoder: lambda features: features}), self._only_at(picked):
            features = self.logits(batch)[0]
        if decoder is None:
            losses = vocabulary_loss(features, own_decoder.weight, own_decoder.bias, targets)
        else:
            losses = vocabulary_loss(features, decoder.weight, decoder.bias, decoder.row_of[targets])
        return losses[:count]

    def attention_weights(self, batch: Batch) -> tuple[Tensor, ...]:
        return self.encode(batch, output_attentions=True, with_weights=True).attentions

    def per_token(self, batch: Batch, embedded: Tensor) -> Tensor:
        return embedded[0]

    def _logits_at(self, batch: Batch, picked: Tensor) -> Tensor:
        with self._only_at(_with_filler(picked)):
            return self.logits(batch)[0, : len(picked)]

    def _run(self, module: nn.Module, batch: Batch, **options: Any) -> Any:
        self._layout = Layout.of(batch)
        inputs: dict[str, Any] = {
            "position_ids": self._position_ids(batch)[None],
            "attention_mask": self._layout.real.long() if self._family.reads_all_tokens else None,
            "layout": self._layout,
        }
        if self._takes_type_ids and batch.type_ids is not None:
            inputs["token_type_ids"] = batch.type_ids[None]
        with self._packed():
            embedded = self.model.get_input_embeddings()(batch.inputs[None])
            return module(inputs_embeds=embedded, **inputs, **options)

    def _position_ids(self, batch: Batch) -> Tensor:
        """[T] as the stock model counts them. RoBERTa skips its padding token, even inside a text."""
        first = first_position(self.model)
        if not first:
            return batch.positions
        padding_id = first - 1
        is_counted = (batch.inputs != padding_id).long()
        counted_before = is_counted.cumsum(0) - is_counted
        sequence_starts = torch.arange(len(is_counted), device=is_counted.device) - batch.positions
        in_sequence = counted_before - counted_before[sequence_starts] + 1
        return in_sequence * is_counted + padding_id

    @contextmanager
    def _packed(self) -> Iterator[None]:
        """Put the packed attention and the CPU kernels into the model, and take them out again."""
        config = self.model.config
        stock_attention = config._attn_implementation
        try:
            config._attn_implementation = PACKED_ATTENTION
            for module, _, fast_class in self._kernels:
                object.__setattr__(module, "__class__", fast_class)
            with running(self._forwards):
                yield
        finally:
            config._attn_implementation = stock_attention
            for module, stock_class, _ in self._kernels:
                object.__setattr__(module, "__class__", stock_class)

    def _only_at(self, picked: Tensor) -> AbstractContextManager[Any]:
        """Make the encoder pass on the picked places alone, whatever the layout of the head above it."""

        def cut_inputs(module: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(state.index_select(1, picked) for state in states)

        def cut_output(module: nn.Module, inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.index_select(1, picked)

        encoder = self.model.base_model
        needs_few_shapes = encoder in self._forwards  # it is compiled or graphed
        if self.cuts_early and not needs_few_shapes:
            return self._family.unpack_before(encoder).register_forward_pre_hook(cut_inputs)
        return encoder.register_forward_hook(cut_output)

    def _unpack_before(self, module: nn.Module) -> None:
        """Give a module, and so all above it, one row per sequence."""

        def forward(*states: Tensor) -> Any:
            return type(module).forward(module, *map(self._unpack, states))

        self._forwards[module] = forward

    def _unpack(self, state: Tensor) -> Tensor:
        if self._family.reads_all_tokens:
            return self._layout.pad(state[0])
        first_tokens = self._layout.sources[:, 0]
        return state[0].index_select(0, first_tokens)[:, None]
