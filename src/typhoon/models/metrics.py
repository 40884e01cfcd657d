"""Scores of a classifier's outputs."""

import math

from torch import Tensor
from torchmetrics.functional import pearson_corrcoef, spearman_corrcoef
from torchmetrics.functional.classification import multiclass_confusion_matrix

from typhoon.scores import CLASSIFICATION_METRICS, metric_names


def score(logits: Tensor, labels: Tensor) -> dict[str, float]:
    """Every metric that applies to logits [N, classes]. One column means regression."""
    class_count = logits.shape[1]
    if class_count == 1:
        return _correlations(logits[:, 0].double(), labels.double())
    confusion = multiclass_confusion_matrix(logits.argmax(1), labels, class_count).double().numpy()
    return {name: float(CLASSIFICATION_METRICS[name](confusion)) for name in metric_names(class_count)}


def _correlations(predictions: Tensor, targets: Tensor) -> dict[str, float]:
    values = {
        "pearson": float(pearson_corrcoef(predictions, targets)),
        "spearman": float(spearman_corrcoef(predictions, targets)),
    }
    # A constant has no correlation. Like Matthews', it scores 0.
    return {name: value if math.isfinite(value) else 0.0 for name, value in values.items()}
