"""Sets validation rows aside when a task has none. The choice depends on the data alone, not on a seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from typhoon.data.table import folded
from typhoon.data.task_data import Split

_TARGET_BINS = 5


def validation_rows(train: Split, share: float, regression: bool) -> set[int]:
    """About `share` of each class. Rows with one text or group stay together, and every class is trained."""
    labels: Sequence[float] = train.labels or []
    strata = _bins(labels) if regression else labels
    sizes = Counter(strata)
    wanted = {stratum: min(max(round(share * size), 1), size - 1) for stratum, size in sizes.items()}
    taken: Counter[float] = Counter()
    chosen: set[int] = set()
    for rows in _inseparable_rows(train):
        counts = Counter(strata[row] for row in rows)
        comes_closer = sum(n * (2 * (wanted[s] - taken[s]) - n) for s, n in counts.items()) >= 0  # in squares
        if comes_closer and all(taken[s] + n < sizes[s] for s, n in counts.items()):
            taken.update(counts)
            chosen.update(rows)
    return chosen


def _bins(targets: Sequence[float]) -> list[float]:
    bins = [0.0] * len(targets)
    for rank, row in enumerate(sorted(range(len(targets)), key=targets.__getitem__)):
        bins[row] = rank * _TARGET_BINS // len(targets)
    return bins


def _inseparable_rows(train: Split) -> list[list[int]]:
    """In the order of a hash of their text, which shuffles them."""
    hash_of_group: dict[int, bytes] = {}
    rows_by_hash: dict[bytes, list[int]] = defaultdict(list)
    for row, (texts, group) in enumerate(zip(train.texts, train.groups, strict=True)):
        digest = hashlib.sha256("\n".join(map(folded, texts)).encode()).digest()
        rows_by_hash[hash_of_group.setdefault(group, digest)].append(row)
    return [rows_by_hash[digest] for digest in sorted(rows_by_hash)]
