"""A paired bootstrap over a split's examples: how much a difference depends on the rows that were scored."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse, stats

from typhoon.analysis.comparisons import Comparison
from typhoon.analysis.paired import ALPHA
from typhoon.analysis.run import Run
from typhoon.analysis.run_files import RunFiles
from typhoon.scores import CLASSIFICATION_METRICS, Array

RESAMPLES = 2000
_BATCH = 100  # Bounds the memory on large splits.


def bootstrap_table(comparisons: list[Comparison], files: RunFiles) -> pd.DataFrame:
    """Percentile intervals of each mean difference. All arms and seeds are scored on the same draws."""
    same_rows = defaultdict(list)
    for pair in comparisons:
        predictions = [files.predictions(run, pair.split) for run in _runs(pair)]
        if all(table is not None for table in predictions):
            same_rows[pair.cell, pair.split].append(pair)
    return pd.DataFrame([row for pairs in same_rows.values() for row in _intervals(pairs, files)])


def weighted_scores(metric: str, labels: Array, predictions: Array, weights: Array) -> Array:
    """The metric for each row of `weights`, [resamples, examples]: how often each example was drawn."""
    if metric == "spearman":
        return _pearson(_ranks(labels, weights), _ranks(predictions, weights), weights)
    if metric == "pearson":
        return _pearson(labels, predictions, weights)
    classes = max(2, int(max(labels.max(), predictions.max())) + 1)
    confusion = _sum_by((labels * classes + predictions).astype(int), classes**2, weights)
    return CLASSIFICATION_METRICS[metric](confusion.reshape(-1, classes, classes))


def _runs(pair: Comparison) -> list[Run]:
    return [arm.runs[seed] for arm in (pair.a, pair.b) for seed in pair.seeds]


def _intervals(pairs: list[Comparison], files: RunFiles) -> Iterator[dict[str, object]]:
    cell, split = pairs[0].cell, pairs[0].split
    found = {run.source: files.predictions(run, split) for pair in pairs for run in _runs(pair)}
    tables = {source: table for source, table in found.items() if table is not None}
    first = next(iter(tables.values()))
    labels, groups = first.labels, first.groups
    if not all(np.array_equal(table.labels, labels) for table in tables.values()):
        files.notes.append(f"{cell}: the runs' {split} predictions differ in their labels, so no bootstrap.")
        return
    group_count = int(groups.max()) + 1
    if group_count < 2:
        files.notes.append(f"{cell}: all {split} rows are in one group, so no bootstrap.")
        return

    def mean_differences(drawn_groups: np.ndarray, axis: int) -> Array:
        draws = np.atleast_2d(drawn_groups)
        weights = np.array([np.bincount(draw, minlength=group_count) for draw in draws], float)[:, groups]
        scores = {
            source: weighted_scores(str(cell.metric), labels, table.predicted, weights)
            for source, table in tables.items()
        }
        by_arm = [np.split(np.array([scores[run.source] for run in _runs(pair)]), 2) for pair in pairs]
        return np.array([(a - b).mean(0) for a, b in by_arm]).reshape(len(pairs), *drawn_groups.shape[:-1])

    interval = stats.bootstrap(
        (np.arange(group_count),),
        mean_differences,
        n_resamples=RESAMPLES,
        batch=_BATCH,
        confidence_level=1 - ALPHA,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    for pair, low, high in zip(pairs, interval.low, interval.high, strict=True):
        yield pair.columns() | {
            "split": split,
            "examples": len(labels),
            "groups": group_count,
            "mean_diff": pair.test.mean_diff,
            "ci_low": low,
            "ci_high": high,
        }


def _sum_by(bins: np.ndarray, bin_count: int, weights: Array) -> Array:
    membership = sparse.csr_array(
        (np.ones(len(bins)), bins, np.arange(len(bins) + 1)), (len(bins), bin_count)
    )
    return weights @ membership


def _ranks(values: Array, weights: Array) -> Array:
    """Each example's rank within each resample. Ties, its own copies among them, share the mean rank."""
    distinct, position = np.unique(values, return_inverse=True)
    tied = _sum_by(position, len(distinct), weights)
    return (tied.cumsum(-1) - (tied - 1) / 2)[:, position]


def _pearson(x: Array, y: Array, weights: Array) -> Array:
    """0 for a constant side, like Matthews correlation."""
    x, y = (v - (v * weights).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True) for v in (x, y))
    scale = np.sqrt((weights * x**2).sum(-1) * (weights * y**2).sum(-1))
    return np.divide((weights * x * y).sum(-1), scale, out=np.zeros_like(scale), where=scale > 0)
