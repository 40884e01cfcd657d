"""Which examples each step gets, and their packing into a `Batch`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from typhoon.batch import Batch
from typhoon.data.corpus import Corpus
from typhoon.seeds import stream_seed

ExampleIds = NDArray[np.int64]


@dataclass(frozen=True)
class Shapes:
    """How much filler a batch gets. Matrix kernels are built per shape, so few shapes are faster."""

    token_multiple: int = 16
    rows: int = 1  # at least this many sequences
    width: int = 1  # and this width

    @classmethod
    def fixed(cls, corpus: Corpus, rows: int) -> "Shapes":
        """Only the number of tokens varies, and it takes at most eight values."""
        width = round_up(int(corpus.lengths.max()), 16)
        return cls(token_multiple=round_up(rows * width // 8, 16), rows=rows, width=width)


def round_up(number: int, multiple: int) -> int:
    return max(1, math.ceil(number / multiple)) * multiple


class Packer(Dataset[Batch]):
    """Maps an epoch and some example numbers to their batch."""

    def __init__(
        self, corpus: Corpus, labels: Sequence[float] | None = None, shapes: Shapes | None = None
    ) -> None:
        self.corpus = corpus
        self.labels = None if labels is None else torch.tensor(labels)
        self.shapes = shapes or Shapes()
        self._starts = corpus.lengths.cumsum() - corpus.lengths

    def __getitem__(self, key: tuple[int, ExampleIds]) -> Batch:
        epoch, chosen = key
        corpus, shapes = self.corpus, self.shapes
        examples = np.zeros(max(len(chosen), shapes.rows), np.int64)
        examples[: len(chosen)] = chosen
        counted = np.arange(len(examples)) < len(chosen)
        lengths = corpus.lengths[examples]

        real = int(lengths.sum())
        rows, positions = np.zeros((2, round_up(real, shapes.token_multiple)), np.int64)
        rows[:real] = np.repeat(np.arange(len(examples)), lengths)
        positions[:real] = np.arange(real) - (lengths.cumsum() - lengths)[rows[:real]]
        source = self._starts[examples][rows] + positions
        maskable = corpus.maskable[source] & counted[rows]
        maskable[real:] = False

        def gather(values: NDArray[np.integer]) -> torch.Tensor:
            return torch.from_numpy(values[source].astype(np.int64))

        token_ids, example_ids = gather(corpus.token_ids), torch.from_numpy(examples)
        return Batch(
            token_ids=token_ids,
            type_ids=gather(corpus.type_ids) if len(corpus.type_ids) else None,
            rows=torch.from_numpy(rows),
            positions=torch.from_numpy(positions),
            words=gather(corpus.words),
            maskable=torch.from_numpy(maskable),
            lengths=torch.from_numpy(lengths),
            example_ids=example_ids,
            counted=torch.from_numpy(counted),
            labels=None if self.labels is None else self.labels[example_ids],
            width=max(int(lengths.max()), shapes.width),
            epoch=epoch,
            inputs=token_ids,
            picked=torch.zeros(len(rows), dtype=torch.bool),
        )


@dataclass(frozen=True)
class Share:
    """This process's part of each step: every rank gets `accumulation` batches, even if some are empty."""

    rank: int = 0
    ranks: int = 1
    accumulation: int = 1

    def of(self, examples: ExampleIds) -> list[ExampleIds]:
        return np.array_split(examples, self.ranks * self.accumulation)[self.rank :: self.ranks]


@dataclass
class TrainingOrder:
    """Shuffled batches. They depend on the seed and the step alone, so a resumed run finds its place."""

    examples: int
    batch_size: int
    seed: int
    share: Share
    steps_done: Callable[[], int]

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.examples / self.batch_size)

    def __len__(self) -> int:
        return self.steps_per_epoch * self.share.accumulation

    def __iter__(self) -> Iterator[tuple[int, ExampleIds]]:
        epoch, step = divmod(self.steps_done(), self.steps_per_epoch)
        order = np.random.default_rng(stream_seed(self.seed, "order", epoch)).permutation(self.examples)
        for start in range(step * self.batch_size, self.examples, self.batch_size):
            yield from ((epoch, part) for part in self.share.of(order[start : start + self.batch_size]))


def evaluation_order(corpus: Corpus, batch_size: int, share: Share) -> list[tuple[int, ExampleIds]]:
    """Each example once over all ranks, sorted by length so that attention pads little."""
    order = np.argsort(corpus.lengths, kind="stable")
    steps = np.split(order, range(batch_size, len(order), batch_size))
    return [(0, part) for step in steps for part in share.of(step)]


def loader(
    packer: Packer, order: TrainingOrder | list[tuple[int, ExampleIds]], workers: int = 0
) -> DataLoader[Batch]:
    return DataLoader(packer, batch_size=None, sampler=order, num_workers=workers)
