"""Dividing training rows into those that fit a model and those that score it."""

from typing import NamedTuple

import numpy as np

from kinrule.study.rows import Rows
from kinrule.trees.folds import stratified_folds

FOLDS = 5
_REPEATS = ((500, 3), (2000, 2), (10_000, 1))
"""Up to this many rows, this many rounds of cross-validation. Larger tables get one hold-out."""
_ROW_WIDTH = 64
"""A wider row counts as several, since the work grows with the cells."""
_HELD, _MOST_FOLDS = 25_000, 100
"""A very large table holds out about this many rows, which is enough to score on, and at least one in this many."""


class Split(NamedTuple):
    fitting: Rows
    held: Rows


def make_splits(rows: Rows, seed: int) -> list[list[Split]]:
    """Rounds of stratified folds for a small table, and one round of one stratified hold-out for a large one."""
    _, first, units = np.unique(rows.units, return_index=True, return_inverse=True)
    size = len(rows) * max(1, (len(rows.table.schema) / _ROW_WIDTH) ** 0.5)
    repeats = next((repeats for most, repeats in _REPEATS if size <= most), 0)
    folds = min(len(first), FOLDS if repeats else int(np.clip(len(rows) // _HELD, FOLDS, _MOST_FOLDS)))
    random, rounds = np.random.RandomState(seed), []
    for _ in range(repeats or 1):
        dealt = stratified_folds(rows.labels[first], folds, random)[units]  # A unit goes by its first row's class.
        rounds.append([Split(rows.take(dealt != f), rows.take(dealt == f)) for f in range(folds if repeats else 1)])
    return rounds
