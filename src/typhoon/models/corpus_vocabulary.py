"""An MLM model's input and output embeddings, cut down to the types of one corpus."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from typhoon.data.corpus import Corpus
from typhoon.models.outline import has_hooks
from typhoon.models.stand_in import StandIn, is_plain


class Decoder(NamedTuple):
    """The last layer of an MLM head, over some of the types."""

    weight: Tensor  # [types, d]
    bias: Tensor | None
    row_of: Tensor  # [V] each token id's row


class CorpusVocabulary(StandIn):
    """Trains the corpus's rows of the embeddings and of the decoder. The other rows never change."""

    def __init__(self, model: PreTrainedModel, token_ids: Tensor) -> None:
        embedding: Any = model.get_input_embeddings()
        decoder = model.get_output_embeddings()
        super().__init__(token_ids.long().unique(), embedding.num_embeddings)

        self._matrices = {"inputs": embedding.weight}
        if decoder.weight is not embedding.weight:
            self._matrices["outputs"] = decoder.weight
        if decoder.bias is not None:
            self._matrices["bias"] = decoder.bias
        copies = {name: matrix.detach()[self.token_ids] for name, matrix in self._matrices.items()}
        self.rows = nn.ParameterDict(copies)

    def pairs(self) -> list[tuple[Tensor, Tensor]]:
        return [(matrix, self.rows[name]) for name, matrix in self._matrices.items()]

    def suits(self, model: Any) -> bool:
        size = len(self.row_of)
        inputs = self._matrices["inputs"]
        outputs = self._matrices.get("outputs", inputs)
        decoder = model.get_output_embeddings()
        return (
            is_plain(model.get_input_embeddings(), nn.Embedding, inputs, size)
            and is_plain(decoder, nn.Linear, outputs, size)
            and decoder.bias is self._matrices.get("bias")
            and not has_hooks(decoder)
        )

    @property
    def decoder(self) -> Decoder:
        weight = self.rows.get("outputs", self.rows["inputs"])
        return Decoder(weight, self.rows.get("bias"), self.row_of)

    def embed(self, token_ids: Tensor, stock: Tensor) -> Tensor:
        """Embed tokens by the trained rows. One without a row, as corruption can bring, stays `stock`."""
        rows = self.row_of[token_ids]
        trained = functional.embedding(rows.clamp_min(0), self.rows["inputs"])
        return torch.where(rows[..., None] >= 0, trained, stock)


@torch.no_grad()
def can_cut_vocabulary(model: PreTrainedModel) -> bool:
    """Whether the logits are just the decoder's output, as they are in most architectures."""
    decoder = model.get_output_embeddings()
    embedding = model.get_input_embeddings()
    if not isinstance(decoder, nn.Linear) or type(embedding) is not nn.Embedding:
        return False
    decoded: list[Tensor] = []
    with decoder.register_forward_hook(lambda module, inputs, output: decoded.append(output)):
        logits = model(input_ids=torch.tensor([[5, 6]], device=model.device)).logits
    return bool(decoded) and torch.equal(decoded[-1], logits)


def types_with_mask(corpus: Corpus, mask_id: int) -> Tensor:
    """List the ids that an MLM phase needs on a corpus."""
    return torch.from_numpy(np.union1d(corpus.types(), [mask_id]))
