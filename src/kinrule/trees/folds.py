"""Which rows are held out."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state


def stratified_folds(labels: np.ndarray, count: int, random_state: Any) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's splitters, this takes classes of any size, down to one row."""
    shuffled = check_random_state(random_state).permutation(len(labels))
    folds = np.empty(len(labels), np.int8)
    folds[shuffled[labels[shuffled].astype(np.uint16).argsort(kind="stable")]] = np.arange(len(labels)) % count
    return folds


class Dealer(NamedTuple):
    """Stratified folds for pruning, which each part of a table can work out alone.

    Each run of `n_folds` rows of a class goes to every fold once, from a random one onward.
    """

    n_folds: int
    class_rows: np.ndarray
    seed: int

    @classmethod
    def of(cls, n_folds: int, class_rows: np.ndarray, random_state: Any) -> "Dealer":
        return cls(n_folds, class_rows, int(check_random_state(random_state).randint(2**31)))

    def folds(self, labels: np.ndarray, earlier: np.ndarray | int = 0) -> np.ndarray:
        """Each row's fold. `earlier` counts the rows of each class in earlier parts. A class's only row gets -1."""
        order, own = (
            labels.astype(np.uint16).argsort(kind="stable"),
            np.bincount(labels, minlength=len(self.class_rows)),
        )
        within = np.arange(len(labels)) + (earlier - (own.cumsum() - own)).repeat(own)
        first, rows = (self.class_rows.cumsum() - self.class_rows).repeat(own), self.class_rows.repeat(own)
        bits = (first + within // self.n_folds + (self.seed << 32)).astype(np.uint64)
        for _ in range(2):
            bits = (bits ^ bits >> 31) * np.uint64(0x9E3779B97F4A7C15)
        # A class's last, short run is not turned, so that the next class goes on from it and folds stay even.
        turn = (bits >> 40).astype(np.int64) * (within // self.n_folds < rows // self.n_folds)
        folds = np.empty(len(labels), np.int8)
        folds[order] = np.where(rows > 1, (first + within + turn) % self.n_folds, -1)
        return folds
