"""Predicts from the folder that `typhoon-export` writes. It needs no torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from typhoon.data.pieces import pieces_of_windows
from typhoon.errors import InputError
from typhoon.hardware import core_count
from typhoon.inference.manifest import Manifest
from typhoon.inference.predictor import Predictor, Texts
from typhoon.tasks.kind import Array, Outputs

ONNX_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "config.json"
INPUTS = ("input_ids", "attention_mask")

_ROWS_AT_ONCE = 2048  # that are tokenised, and sorted by length
_BATCH_TOKENS = 1024


class ExportedModel(Predictor):
    """It runs on the CPU."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        try:
            import onnxruntime
        except ImportError:
            raise InputError(
                f"{folder} is an export, which needs onnxruntime: pip install onnxruntime."
            ) from None

        # Its own default is every core of the host, whatever a container or a job is allowed.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count(physical=True)
        try:
            self._session = onnxruntime.InferenceSession(
                folder / ONNX_FILE, options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer: Any = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # neither library has a narrower one
            raise InputError(
                f"Cannot load the export in {folder}, as a file is missing or damaged. {error}"
            ) from None
        padding: Any = self._tokenizer.padding
        self._pad_id = padding["pad_id"]
        self._tokenizer.no_padding()  # rows of like lengths are padded here

    def outputs(self, texts: Texts) -> Outputs:
        if not self.kind.labels_tokens:
            return self.logits(texts)

        overlap = self._tokenizer.truncation["stride"]
        rows = self._rows(texts)
        outputs = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chunk = rows[start : start + _ROWS_AT_ONCE]
            windows = []
            sources = []
            for row, first in enumerate(self._tokenizer.encode_batch([text for (text,) in chunk])):
                windows += [first, *first.overflowing]
                sources += [row] * (1 + len(first.overflowing))
            padded = self._run(windows)
            probabilities = np.concatenate(
                [each[: len(window)] for each, window in zip(padded, windows, strict=True)]
            )
            pieces = pieces_of_windows(chunk, windows, sources, overlap)
            outputs += self.kind.outputs(_log(probabilities), pieces, chunk)
        return outputs

    def logits(self, texts: Texts) -> Array:
        if self.kind.labels_tokens:
            raise InputError(f"The model of {self.kind} has no logits for a whole row. Use predict.")

        rows = self._rows(texts)
        values = np.empty((len(rows), len(self.classes) or 1))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chunk = [row[0] if len(row) == 1 else row for row in rows[start : start + _ROWS_AT_ONCE]]
            values[start : start + len(chunk)] = self._run(self._tokenizer.encode_batch(chunk))
        if not self.classes:
            return values
        return _log(values) - _log(1 - values) if self.kind.name == "multi_label" else _log(values)

    def _run(self, encodings: Sequence[Encoding]) -> list[Any]:
        """Give each sequence's part of the first output."""
        sequences = [encoding.ids for encoding in encodings]
        longest_first = sorted(range(len(sequences)), key=lambda place: -len(sequences[place]))
        outputs: list[Any] = [None] * len(sequences)
        done = 0
        while done < len(sequences):
            width = len(sequences[longest_first[done]])
            places = longest_first[done : done + max(1, _BATCH_TOKENS // width)]
            input_ids = np.full((len(places), width), self._pad_id, np.int64)
            attention_mask = np.zeros_like(input_ids)
            for row, place in enumerate(places):
                input_ids[row, : len(sequences[place])] = sequences[place]
                attention_mask[row, : len(sequences[place])] = 1

            first_output = self._session.run(
                None, dict(zip(INPUTS, (input_ids, attention_mask), strict=True))
            )[0]
            for place, output in zip(places, first_output, strict=True):
                outputs[place] = output
            done += len(places)
        return outputs


def _log(probabilities: Any) -> Array:
    return np.log(np.asarray(probabilities, np.float64).clip(1e-30))
