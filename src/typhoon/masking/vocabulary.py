"""What masking needs to know of a tokenizer."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]  # by id
    mask_id: int
    special_ids: frozenset[int]

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def of(cls, tokenizer: Any) -> "Vocabulary":
        tokens = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
        return cls(tokens, tokenizer.mask_token_id, frozenset(tokenizer.all_special_ids))
