"""Classification metrics in float64, from confusion matrices of shape [..., true class, predicted class].

Leading dimensions are kept, so a bootstrap scores all its resamples at once.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _ratio(numerator: Array, denominator: Array) -> Array:
    """0 where the denominator is 0, as in scikit-learn."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)


def _correct(confusion: Array) -> Array:
    return np.diagonal(confusion, axis1=-2, axis2=-1)


def _true_plus_predicted(confusion: Array) -> Array:
    return confusion.sum(-1) + confusion.sum(-2)


def _class_f1(confusion: Array) -> Array:
    return _ratio(2 * _correct(confusion), _true_plus_predicted(confusion))


def accuracy(confusion: Array) -> Array:
    return _ratio(_correct(confusion).sum(-1), confusion.sum((-2, -1)))


def f1(confusion: Array) -> Array:
    """F1 of class 1, for two classes."""
    return _class_f1(confusion)[..., 1]


def macro_f1(confusion: Array) -> Array:
    """Mean F1 over the classes that occur as a label or a prediction."""
    return _ratio(_class_f1(confusion).sum(-1), (_true_plus_predicted(confusion) > 0).sum(-1))


def matthews(confusion: Array) -> Array:
    """0 for constant predictions, where torchmetrics' own gives a small positive number."""
    true, predicted, total = confusion.sum(-1), confusion.sum(-2), confusion.sum((-2, -1))
    covariance = _correct(confusion).sum(-1) * total - (true * predicted).sum(-1)
    variances = (total**2 - (true**2).sum(-1)) * (total**2 - (predicted**2).sum(-1))
    return _ratio(covariance, np.sqrt(variances))


CLASSIFICATION_METRICS: dict[str, Callable[[Array], Array]] = {
    "accuracy": accuracy,
    "f1": f1,
    "macro_f1": macro_f1,
    "matthews": matthews,
}
REGRESSION_METRICS = ("pearson", "spearman")


def metric_names(class_count: int) -> list[str]:
    """The metrics that a task has. No classes means regression. Higher is better for all of them."""
    if class_count == 0:
        return list(REGRESSION_METRICS)
    return [name for name in CLASSIFICATION_METRICS if name != "f1" or class_count == 2]
