"""Row weights as the grower needs them."""

import math
from typing import Any

import numpy as np

from kinrule.table.labels import check_sample_weight, class_weights


def exact_weights(weights: np.ndarray, total: float) -> np.ndarray:
    """The weights on a grid so fine that all sums up to `total` are exact, in whatever order they are added."""
    step = 2.0 ** (math.frexp(total)[1] - 52)
    return np.where(weights > 0, np.maximum(np.rint(weights / step), 1) * step, 0.0)


def row_weights(labels: np.ndarray, classes: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray | None:
    """Each row's weight, or None if all weigh 1.

    Pruning reads weights as numbers of rows. Whole sample weights are such repeats; any others are scaled to average 1,
    so that weights that sum to 1 do not prune a tree to its root.
    """
    if sample_weight is None and class_weight is None:
        return None
    weights = check_sample_weight(1 if sample_weight is None else sample_weight, len(labels))
    if weights.max() > 2**50 / len(weights) or (weights != np.floor(weights)).any():
        weights /= weights.max()
        weights = exact_weights(weights, len(weights))
        weights *= np.count_nonzero(weights) / weights.sum()
        weights = exact_weights(weights, len(weights))
    totals = np.bincount(labels, weights, len(classes))
    return exact_weights(weights * class_weights(class_weight, classes, totals)[labels], totals.sum())
