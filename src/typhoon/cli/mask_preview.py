"""How a finished run's masker would treat a text."""

import csv
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from rich.console import RenderableType
from rich.text import Text
from torch import Tensor
from transformers import AutoTokenizer

from typhoon.data.batch import Batch
from typhoon.data.collator import Collator, Shapes
from typhoon.data.tokenise import tokenise
from typhoon.errors import InputError
from typhoon.masking import MaskingStrategy, ModelMasking, Vocabulary
from typhoon.models.backbone import Backbone
from typhoon.models.live_model import LiveModel
from typhoon.models.padded import PaddedForward
from typhoon.spec.components import is_users_code
from typhoon.store.folder import RunFolder, is_whole_model
from typhoon.training.components import build


class _StoredRates(MaskingStrategy):
    def __init__(self, rates: Tensor) -> None:
        super().__init__()
        self.rates = rates

    def pick(self, batch: Batch) -> Tensor:
        return self.draw(batch, batch.positions) < self.rates[batch.token_ids]


def masking_of(text: str, folder: RunFolder, samples: int) -> Iterator[RenderableType]:
    """Show the masking rate of each of a text's tokens, and then so many sampled masks."""
    record = folder.read_record()
    config = record["config"]
    masker_config = config["masker"]
    if not masker_config.get("_target_"):
        raise InputError("This run has no MLM phase, so it masks nothing.")
    tokenizer = _tokenizer_of(folder, config["backbone"]["path"])
    vocabulary = Vocabulary.of(tokenizer)
    max_length = config["task"]["max_length"]
    corpus = tokenise([(text,)], tokenizer, max_length, config["task"]["never_mask"])

    overall = masker_config.get("final_rate") or masker_config.get("rate")
    rates = torch.full((len(vocabulary),), overall or 0.0, dtype=torch.float64)
    has_stored_rates = bool(record["mlm"]["rates"])
    masker: MaskingStrategy
    if has_stored_rates:
        for token_id, rate in _stored_rates(folder).items():
            rates[token_id] = rate
        masker = _StoredRates(rates)
    elif overall:
        masker = build(masker_config | {"rate": overall})
    else:
        masker = build(masker_config)
    seed = config["seed"] if config["mlm"].get("seed") is None else config["mlm"]["seed"]
    masker.prepare(vocabulary, corpus, seed, build(config["corruption"], "corruption"))

    if isinstance(masker, ModelMasking):
        is_saved = is_whole_model(folder.adapted_model)
        path = str(folder.adapted_model) if is_saved else config["backbone"]["path"]
        masker.model = LiveModel(PaddedForward(Backbone(path, seed).masked_lm))
        yield f"This masker looks at the model, and stores no rates. For the samples it looked at {path}."
    elif overall and (has_stored_rates or not is_users_code(masker_config["_target_"])):
        yield f"Red is above the overall rate, {overall:g}, blue below. A token with none is never masked.\n"
        token_ids = corpus.token_ids.tolist()
        own_rates = rates[token_ids] * torch.from_numpy(corpus.maskable)
        yield _coloured_text([vocabulary.tokens[token] for token in token_ids], own_rates.tolist(), overall)
    else:
        yield "This masker stores no rates, so none are shown. For the samples it studied this text alone."
    if corpus.truncated[0]:
        yield f"\nThe text is cut to {max_length} tokens, as in training."

    yield "\nSampled masks:"
    collator = Collator(corpus, shapes=Shapes(token_multiple=1))
    for epoch in range(samples):
        batch = masker.mask(collator[epoch, np.arange(1)])
        tokens = []
        for token_id, is_picked in zip(batch.inputs.tolist(), batch.picked.tolist(), strict=True):
            tokens.append(Text(vocabulary.tokens[token_id], "reverse" if is_picked else ""))
        yield Text(" ").join(tokens)


def _tokenizer_of(folder: RunFolder, backbone_path: str) -> Any:
    """Load the tokenizer that the run saved, or else that of its backbone."""
    for saved in (folder.model, folder.adapted_model):
        if is_whole_model(saved):
            return AutoTokenizer.from_pretrained(saved)
    return Backbone(backbone_path).tokenizer


def _stored_rates(folder: RunFolder) -> dict[int, float]:
    if not folder.has_whole_token_rates(folder.read()):
        raise InputError(
            f"{folder.token_rates} is missing or damaged. "
            "The run's command makes it again, with export.token_rates=true."
        )
    with folder.token_rates.open(encoding="utf-8-sig", newline="") as file:
        return {int(row["token_id"]): float(row["rate"]) for row in csv.DictReader(file)}


def _coloured_text(tokens: list[str], rates: list[float], overall: float) -> Text:
    """Colour each token by how far its rate lies from the overall one, the farthest in full."""
    distances = [abs(rate - overall) for rate in rates if rate]
    farthest = max(distances, default=0) or 1
    parts = []
    for token, rate in zip(tokens, rates, strict=True):
        parts.append(_coloured(token, rate, (rate - overall) / farthest))
    return Text(" ").join(parts)


def _coloured(token: str, rate: float, deviation: float) -> Text:
    if not rate:
        return Text(token, "dim")
    pale = round(255 - 140 * abs(deviation))
    background = f"rgb(255,{pale},{pale})" if deviation > 0 else f"rgb({pale},{pale},255)"
    return Text.assemble((token, f"black on {background}"), (f"({rate:.2f})", "dim"))
