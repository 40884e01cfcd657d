"""The unit vectors of a sentence encoder, on which a linear model can be fitted."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device
from torch import Tensor

from typhoon.hardware import choose_device, without_cudnn_attention
from typhoon.inference.quiet import quiet_loading
from typhoon.models.fast.unpadded import without_padding
from typhoon.models.loading import reading
from typhoon.tables.rows import Row

_TOKEN = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|\S")  # near enough to sort by, and so to spare padding
_WINDOWS_FILE = "windows.json"
_SPARE_TOKENS = 16  # of a window, for the prompt and the special tokens


class SentenceVectors:
    """It applies the encoder's own pooling, dense layers and default prompt.

    A text's first `most_characters` are cut into windows that the encoder can read, and their vectors are
    averaged. With None, it reads only the first window.
    """

    def __init__(self, path: str, device: str = "auto", most_characters: int | None = None) -> None:
        self.most_characters = most_characters
        chosen_device = choose_device(device)
        with quiet_loading(), reading("a sentence encoder", path):
            self.encoder = SentenceTransformer(path, device=str(chosen_device))

    @property
    def prompt(self) -> str | None:
        """The words that the encoder puts before each text."""
        return self.encoder.prompts.get(self.encoder.default_prompt_name or "")

    def embed(self, rows: Sequence[Row], batch_size: int = 32) -> Tensor:
        """Compute one vector for each row, which is a text or a pair. Gradients flow through it."""
        by_column = [self._embed_texts(texts, batch_size) for texts in zip(*rows, strict=True)]
        if len(by_column) == 1:
            return by_column[0]

        first, second = by_column
        product = first * second * first.shape[1] ** 0.5
        return torch.hstack([first / 2, second / 2, abs(first - second), product])

    def _embed_texts(self, texts: Sequence[str], batch_size: int) -> Tensor:
        windows = []
        owners = []
        for place, text in enumerate(texts):
            own_windows = self._windows(text)
            windows += own_windows
            owners += [place] * len(own_windows)

        vectors = self._embed_windows(windows, batch_size)
        if len(windows) == len(texts):
            return vectors
        sums = vectors.new_zeros(len(texts), vectors.shape[1])
        sums = sums.index_add(0, torch.tensor(owners, device=vectors.device), vectors)
        return torch.nn.functional.normalize(sums)

    def _windows(self, text: str) -> list[str]:
        """Cut a text into the fewest parts of equal length that fit the encoder."""
        if self.most_characters is None or self.encoder.transformers_model is None:
            return [text]
        text = text[: self.most_characters]
        limit = self.encoder.max_seq_length or math.inf
        room = max(limit - _SPARE_TOKENS, limit // 2)
        if len(text.encode(errors="replace")) <= room:  # no token is shorter than a byte
            return [text]

        tokens = self.encoder.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        offsets = tokens["offset_mapping"]
        count = math.ceil(len(offsets) / room)
        starts = [0] + [offsets[len(offsets) * part // count][0] for part in range(1, count)]
        return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]

    def _embed_windows(self, texts: Sequence[str], batch_size: int) -> Tensor:
        lengths = torch.tensor([len(_TOKEN.findall(text)) for text in texts])
        order = lengths.argsort(stable=True)
        parts = []
        with without_cudnn_attention(), without_padding(self.encoder.transformers_model):
            for batch in order.split(batch_size):
                inputs = self.encoder.preprocess([texts[row] for row in batch], prompt=self.prompt)
                outputs = self.encoder(batch_to_device(inputs, self.encoder.device))
                parts.append(outputs["sentence_embedding"])

        vectors = torch.cat(parts)[order.argsort(), : self.encoder.truncate_dim]
        return torch.nn.functional.normalize(vectors.float())

    @torch.no_grad()
    def of_rows(self, rows: Sequence[Row]) -> NDArray[np.float32]:
        self.encoder.eval()
        return self.embed(rows).cpu().numpy()

    def save(self, folder: Path) -> None:
        try:
            with quiet_loading():
                self.encoder.save(str(folder / "encoder"), create_model_card=False)
        except Exception as error:  # on a full disk, safetensors and tokenizers raise no OSError
            raise OSError(f"Cannot save the encoder to {folder}: {error}") from error
        (folder / _WINDOWS_FILE).write_text(json.dumps({"most_characters": self.most_characters}))

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        file = folder / _WINDOWS_FILE
        windows = json.loads(file.read_bytes()) if file.exists() else {}  # a blend of version 1 has none
        return cls(str(folder / "encoder"), device, **windows)
