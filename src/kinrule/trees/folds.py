"""Which rows a pruning holds out."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def stratified_folds(labels: np.ndarray, count: int, random_state: Any) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's splitters, this takes classes of any size, down to one row."""
    shuffled = check_random_state(random_state).permutation(len(labels))
    folds = np.empty(len(labels), np.int8)
    folds[shuffled[labels[shuffled].astype(np.uint16).argsort(kind="stable")]] = np.arange(len(labels)) % count
    return folds


def held_out_third(labels: np.ndarray, random_state: Any) -> np.ndarray:
    """A stratified third of the rows, as a mask. A class's only row stays for growth."""
    return (stratified_folds(labels, 3, random_state) == 2) & (np.bincount(labels) > 1)[labels]
