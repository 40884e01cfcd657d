"""The packed forward pass for a caller that pads its batches, as sentence-transformers does."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling

from typhoon.data.batch import Batch
from typhoon.data.collator import Collator, Shapes
from typhoon.data.corpus import Corpus
from typhoon.models.fast.attention import Layout
from typhoon.models.fast.packed import PackedForward, has_fast_path
from typhoon.models.padded import running


def without_padding(encoder: Any) -> AbstractContextManager[None]:
    """Make a bare encoder on the CPU skip the padding at the end of its rows for a while.

    Any other model stays as it is.
    """
    if not _can_pack(encoder):
        return nullcontext()
    packed = PackedForward(encoder)

    def forward(**inputs: Any) -> Any:
        is_packed = "layout" in inputs  # as when the packed pass itself calls
        if is_packed or not inputs["attention_mask"][:, 0].all():  # an empty row, or padding at the start
            return type(encoder).forward(encoder, **inputs)
        batch = _batch_of(inputs["input_ids"], inputs["attention_mask"], inputs.get("token_type_ids"))
        states = Layout.of(batch).pad(packed.encode(batch).last_hidden_state[0])
        pooler = getattr(encoder, "pooler", None)
        pooled = None if pooler is None else pooler(states)
        return BaseModelOutputWithPooling(last_hidden_state=states, pooler_output=pooled)

    return running({encoder: forward})


def _can_pack(encoder: Any) -> bool:
    if not isinstance(encoder, PreTrainedModel) or encoder.base_model is not encoder:
        return False
    is_stock = type(encoder).__module__.startswith("transformers.")
    gives_last_layer_alone = not encoder.config.output_hidden_states
    return is_stock and gives_last_layer_alone and encoder.device.type == "cpu" and has_fast_path(encoder)


def _batch_of(token_ids: Tensor, attention_mask: Tensor, type_ids: Tensor | None) -> Batch:
    is_real = attention_mask.bool().numpy()
    sequences, width = is_real.shape
    tokens = is_real.sum()
    corpus = Corpus(
        token_ids=token_ids.numpy()[is_real],
        type_ids=np.empty(0, np.int8) if type_ids is None else type_ids.numpy()[is_real],
        words=np.zeros(tokens, np.int32),
        maskable=np.zeros(tokens, bool),
        lengths=is_real.sum(1),
        truncated=np.zeros(sequences, bool),
    )
    return Collator(corpus, shapes=Shapes(width=width))[0, np.arange(sequences)]
