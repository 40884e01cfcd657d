"""The model and the examples that every contender gets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoTokenizer, BertConfig, BertTokenizer, PreTrainedModel
from transformers.trainer_pt_utils import get_length_grouped_indices

BATCH_SIZE = 16
RATE = 0.3
VOCABULARY_SIZE = 30_522
TOY_VOCABULARY_SIZE = 105  # the special tokens, and the words of the toy text

# The checkpoint, and its sizes for a model built without a download.
BACKBONES = {
    "bert_tiny": ("google/bert_uncased_L-2_H-128_A-2", 2, 128),
    "bert_base": ("google-bert/bert-base-uncased", 12, 768),
}


@dataclass(frozen=True)
class TextShape:
    """Of a task's training split under BERT's tokenizer. Lengths leave out the special tokens."""

    columns: tuple[str, ...]
    rows: int
    types: int
    mean_length: float
    length_sd: float
    file: str = ""  # under the data root


TASKS = {
    "mrpc": TextShape(("sentence1", "sentence2"), 3668, 11_563, 50.2, 13.0, "glue/mrpc/train.jsonl"),
    "cola": TextShape(("sentence",), 8551, 5582, 9.3, 4.1, "glue/cola/train.jsonl"),
    "banking77": TextShape(("text",), 10_000, 2400, 14.2, 9.0, "few_labels/banking77/train.csv"),
    "toy": TextShape(("text",), 80, 100, 5.0, 2.0),
}


@dataclass(frozen=True)
class Workload:
    backbone: str
    task: str
    data_root: Path | None  # None: synthetic text and random weights
    device: str
    bf16: bool
    compile_mode: str | None
    threads: int
    warmup_steps: int
    steps: int
    cuda_graphs: bool = False

    def vocabulary_size(self) -> int:
        # At toy size, an MLM head over BERT's vocabulary would take most of the time.
        return TOY_VOCABULARY_SIZE if self.task == "toy" else VOCABULARY_SIZE

    def tokenizer(self, size: int | None = None) -> Any:
        if self.data_root:
            return AutoTokenizer.from_pretrained(BACKBONES[self.backbone][0])
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        words = (size or self.vocabulary_size()) - len(special)
        tokens = special + [f"w{number}" for number in range(words)]
        return BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})

    def config(self) -> Any:
        path, layers, width = BACKBONES[self.backbone]
        if self.data_root:
            return AutoConfig.from_pretrained(path)
        sizes = {"hidden_size": width, "num_attention_heads": width // 64, "intermediate_size": 4 * width}
        return BertConfig(vocab_size=self.vocabulary_size(), num_hidden_layers=layers, **sizes)

    def model(self, auto_class: Any) -> PreTrainedModel:
        torch.manual_seed(0)
        if self.data_root:
            return auto_class.from_pretrained(BACKBONES[self.backbone][0], dtype=torch.float32)
        return auto_class.from_config(self.config())

    def texts(self) -> list[tuple[str, ...]]:
        shape = TASKS[self.task]
        if self.data_root:
            from typhoon.tables.reading import read_table  # synthetic text needs none of its libraries

            return read_table(self.data_root / shape.file, shape.columns).texts(shape.columns)[: shape.rows]
        generator = np.random.default_rng(0)
        ratio = (shape.mean_length / shape.length_sd) ** 2
        lengths = (
            generator.gamma(ratio, shape.mean_length / ratio, shape.rows).round().clip(2, 120).astype(int)
        )
        zipf = 1 / np.arange(1, shape.types + 1)
        words = generator.choice(shape.types, lengths.sum(), p=zipf / zipf.sum())
        words[: shape.types] = generator.permutation(shape.types)  # every type occurs
        rows = np.split(generator.permutation(words), lengths.cumsum()[:-1])
        parts = (np.array_split(row, len(shape.columns)) for row in rows)
        return [tuple(" ".join(f"w{word}" for word in text) for text in row) for row in parts]

    def examples(self, lengths: list[int], round_number: int, grouped: bool) -> list[int]:
        """Row numbers in training order. The timed ones are the same rows, grouped by length or not.

        They are whole batches of the Trainer's grouping of the entire split, spread evenly over the lengths.
        """
        generator = torch.Generator().manual_seed(round_number)
        order = get_length_grouped_indices(lengths, BATCH_SIZE, generator=generator)
        batches = np.reshape(order[: len(order) // BATCH_SIZE * BATCH_SIZE], (-1, BATCH_SIZE))
        batches = batches[np.take(lengths, batches).sum(1).argsort()]
        timed = batches[((np.arange(self.steps) + 0.5) * len(batches) / self.steps).astype(int)]
        shuffler = np.random.default_rng(round_number)
        warmup = shuffler.choice(len(lengths), self.warmup_steps * BATCH_SIZE)
        return [*warmup.tolist(), *shuffler.permutation(timed if grouped else timed.ravel()).ravel().tolist()]

    def needed_flops(self, tokens: int, mlm: bool) -> float:
        """Of the dense layers on real tokens, and the MLM head on picked ones, forward and backward."""
        config = self.config()
        width = config.hidden_size
        weights = config.num_hidden_layers * (4 * width**2 + 2 * width * config.intermediate_size)
        return 6 * tokens * (weights + mlm * RATE * width * (width + config.vocab_size))
