"""Measures how familiar the rows are, and finds groups in the pool that look like a missing class."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special
from sklearn.cluster import KMeans

from typhoon.auto.encoders import ENCODER
from typhoon.auto.estimate import LEAST_TEXTS
from typhoon.auto.labelled_pool import Fold, LabelledPool
from typhoon.auto.linear import Indices, Scores
from typhoon.auto.state import SearchState
from typhoon.inference.boilerplate import WORD
from typhoon.inference.familiarity import Familiarity, unit_directions
from typhoon.stats.resampling import Array

# Scores are counted in standard deviations of the labelled rows'. These figures come from validation rows.
_LEAST_SHIFT = 1.5  # by which the rows of unknown classes score lower
_SLOPE = 3  # of the log odds
_CLEAR_GAP = 2.5  # standard errors, by which the pool's mean score is clearly lower
_UNFAMILIAR = -1  # the mean score of a cluster that looks like a missing class
_UNKNOWN_SHARES = (0.05, 0.5)  # the least and the most that are assumed

_LEAST_POOL = 100  # rows, to be clustered
_MOST_CLUSTERED = 4000
_CLUSTERS = (40, 300)  # the least and the most. In between, there are two for each class
_LEAST_GROUP = 5  # rows. The centroid of fewer would say too much of one
_WORDS_SHOWN = 6


@dataclass(frozen=True)
class Group:
    """Some rows of the pool that are like each other, and unlike the labelled ones."""

    places: Indices  # in `LabelledPool.rows`, the most typical first
    words: list[str]


@dataclass(frozen=True)
class UnknownClasses:
    familiarity: Familiarity
    held_out_chances: Array  # of each labelled row, by the centroids of its fold
    pool_share: float | None  # that is of no known class. None unless it is clearly above 0
    pool_scores: Array  # standardised. Empty if the pool has no vectors yet

    @classmethod
    def fit(cls, state: SearchState) -> Self | None:
        """None if the task or its labels do not allow it."""
        data = state.data
        has_one_text = len(data.task.text) == 1
        if not data.adapter.has_one_class or not has_one_text or len(data.random_rows) < LEAST_TEXTS:
            return None
        if not all(len(fold.examples) for fold in data.folds):
            return None

        with_pool = len(data.pool) >= _LEAST_POOL and state.has_pool_vectors(ENCODER)
        vectors = state.vectors(ENCODER, with_pool)
        centre = vectors.mean(0)
        directions = unit_directions(vectors, centre)
        clusters = _cluster_centroids(directions, len(data.classes)) if with_pool else directions[:0]

        def of_fold(fold: Fold) -> Familiarity:
            return Familiarity(centre, _class_centroids(data, directions, fold), clusters, np.zeros(2))

        held_out = np.zeros(len(data.labels))
        pool_scores = [np.zeros(0)]
        for fold in data.folds[:-1]:
            familiarity = of_fold(fold)
            held_out[fold.held_out] = familiarity.scores(vectors[fold.held_out])
            if with_pool:
                pool_scores.append(familiarity.scores(vectors[data.pool[:_MOST_CLUSTERED]]))
        mean = held_out[data.random_rows].mean()
        spread = held_out[data.random_rows].std() or 1

        share, shift = _unknown_share_and_shift(
            (np.concatenate(pool_scores) - mean) / spread, len(data.random_rows)
        )
        prior_log_odds = special.logit(1 - np.clip(share, *_UNKNOWN_SHARES))
        offset = _SLOPE * (shift / 2 - mean / spread) + prior_log_odds
        familiarity = replace(of_fold(data.folds[-1]), slope_and_offset=np.array([_SLOPE / spread, offset]))

        final_scores = familiarity.scores(vectors[data.pool]) if with_pool else np.zeros(0)
        is_clear = _is_clear(share * shift, len(data.random_rows))
        pool_share = min(share, 1) if is_clear else None
        return cls(familiarity, familiarity.chances(held_out), pool_share, (final_scores - mean) / spread)

    def groups(self, state: SearchState) -> list[Group]:
        """List the clusters that are unfamiliar and have no labelled row, the largest first."""
        data = state.data
        centroids = self.familiarity.cluster_centroids
        if not len(centroids):
            return []
        directions = unit_directions(state.vectors(ENCODER, with_pool=True), self.familiarity.centre)
        cosines = directions @ centroids.T
        nearest = cosines.argmax(1)
        has_label = set(nearest[: len(data.labels)])

        found = []
        for cluster in range(len(centroids)):
            is_member = nearest[data.pool] == cluster
            if cluster in has_label or is_member.sum() < _LEAST_GROUP:
                continue
            if self.pool_scores[is_member].mean() < _UNFAMILIAR:
                places = data.pool[is_member]
                found.append(places[np.argsort(-cosines[places, cluster], kind="stable")])
        found.sort(key=len, reverse=True)

        frequencies = _word_frequencies(data, data.pool) if found else Counter()
        return [Group(places, _typical_words(data, places, frequencies)) for places in found]


def _unknown_share_and_shift(pool_scores: Array, labelled_rows: int) -> tuple[float, float]:
    """Take the pool's standardised scores as a mixture of known rows, and of unknown ones that score lower.

    The mixture's mean is `-share * shift`, and its variance is `1 + share * (1 - share) * shift**2`.
    """
    if not len(pool_scores):
        return 0, _LEAST_SHIFT
    gap = float(-pool_scores.mean())
    shift = _LEAST_SHIFT
    if _is_clear(gap, labelled_rows):
        shift = max(shift, gap + float(pool_scores.var() - 1) / gap)
    return gap / shift, shift


def _is_clear(gap: float, labelled_rows: int) -> bool:
    """Whether the pool's mean score lies further below the labelled rows' than chance would put it."""
    return gap > _CLEAR_GAP / labelled_rows**0.5


def _class_centroids(data: LabelledPool, directions: Scores, fold: Fold) -> Scores:
    classes, labels = np.unique(data.example_labels[fold.examples], return_inverse=True)
    sums = np.zeros((len(classes), directions.shape[1]), np.float32)
    np.add.at(sums, labels, directions[fold.examples])
    return unit_directions(sums)


def _cluster_centroids(directions: Scores, classes: int) -> Scores:
    """Cluster labelled rows and pool alike, so that the scores of the two can be compared."""
    sample = np.unique(directions[:: len(directions) // _MOST_CLUSTERED + 1], axis=0)
    count = max(1, min(np.clip(2 * classes, *_CLUSTERS), len(sample) // (2 * _LEAST_GROUP)))
    clustering = KMeans(count, n_init=1, max_iter=30, random_state=0).fit(sample)
    sizes = np.bincount(clustering.labels_, minlength=count)
    return unit_directions(clustering.cluster_centers_[sizes >= _LEAST_GROUP])


def _word_frequencies(data: LabelledPool, places: Indices) -> Counter[str]:
    """Count the rows that have each word."""
    frequencies: Counter[str] = Counter()
    for place in places:
        frequencies.update(dict.fromkeys(WORD.findall(data.rows[place][0].lower()), 1).keys())
    return frequencies


def _typical_words(data: LabelledPool, places: Indices, pool_frequencies: Counter[str]) -> list[str]:
    """Choose words that many of a group's rows have, and few others."""
    weights = {}
    for word, frequency in _word_frequencies(data, places).items():
        if frequency > 1:
            lift = frequency / len(places) / (pool_frequencies[word] / len(data.pool))
            weights[word] = frequency * np.log(lift)
    return sorted(weights, key=lambda word: -weights[word])[:_WORDS_SHOWN]
