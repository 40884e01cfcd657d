"""Makes more texts for a student, by cutting tokens out of those that it has."""

import random
from collections.abc import Iterable
from typing import Any

from typhoon.tables.rows import Row

_RATE = 0.3  # results/export/README.md has the study


def masked_copies(rows: list[Row], tokenizer: Any, seed: int) -> list[Row]:
    """Copy the rows, and leave out each token at random."""
    generator = random.Random(seed)
    copies = []
    for row in rows:
        texts = []
        for text in row:
            tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            picked = [span for span in tokens.offset_mapping if generator.random() < _RATE]
            texts.append(without_spans(text, picked))
        copies.append(tuple(texts))
    return copies


def without_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Cut the spans out, as a blend's members share no mask token. A text that would be empty stays whole."""
    kept = []
    place = 0
    for start, end in spans:
        kept.append(text[place:start])
        place = end
    kept.append(text[place:])
    return " ".join("".join(kept).split()) or text
