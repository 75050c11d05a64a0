"""The training rows that a neighbour classifier keeps, and all that is derived from them, on first use."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from kinrule.neighbors.votes import Ballots
from kinrule.runtime.jit import kernel_input
from kinrule.search.index import NeighborIndex
from kinrule.search.metric import Metric
from kinrule.search.space import Space
from kinrule.table.keeping import stacked
from kinrule.table.labels import conform_labels
from kinrule.table.schema import Schema
from kinrule.table.table import Table

T = TypeVar("T")


class Rows(NamedTuple):
    """Labelled rows. `labels` are positions in `classes`."""

    table: Table
    labels: np.ndarray
    classes: np.ndarray


class Measure(NamedTuple):
    metric: Metric
    scale: str | None
    n_jobs: int | None


class Memory:
    """Rows may come in several `parts`, which are joined only when needed. The last has every category and class."""

    def __init__(self, parts: list[Rows], measure: Measure) -> None:
        self.parts, self.measure = parts, measure
        self._derived: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.parts, self.measure)

    @property
    def schema(self) -> Schema:
        return self.parts[-1].table.schema

    @cached_property
    def rows(self) -> Rows:
        parts, classes = self.parts, self.parts[-1].classes
        if len(parts) > 1:
            labels = np.concatenate([conform_labels(part.classes, classes)[part.labels] for part in parts])
            self.parts = [Rows(stacked([part.table for part in parts], self.schema), labels, classes)]
        return self.parts[0]._replace(labels=kernel_input(self.parts[0].labels))

    @cached_property
    def index(self) -> NeighborIndex:
        return NeighborIndex.over(Space(self.rows.table, *self.measure))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.rows.labels, minlength=len(self.rows.classes)).astype(np.float64)

    def use_threads(self, n_jobs: int | None) -> None:
        self.measure = self.measure._replace(n_jobs=n_jobs)
        if "index" in vars(self):
            self.index.space.n_jobs = n_jobs

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, called once for each key."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    @cached_property
    def crisp_ballots(self) -> Ballots:
        """Each row gives 1 to its own class."""
        labels, sizes = self.rows.labels, self.index.space.groups.sizes
        if len(sizes):
            return self.ballots(np.arange(len(labels)), labels, np.ones(len(labels)))
        return Ballots(np.empty(0, np.int64), labels, np.empty(0), sizes)

    def ballots(self, rows: np.ndarray, classes: np.ndarray, masses: np.ndarray) -> Ballots:
        """Each of `rows` gives a mass to a class. Rows that are one point pool theirs."""
        point_of, sizes = self.index.space.groups
        places = (point_of[rows] if len(sizes) else rows, classes)
        pooled = sparse.csr_array((masses, places), shape=(len(self.index.space), len(self.counts)))
        return Ballots(pooled.indptr.astype(np.int64), pooled.indices.astype(np.int32, copy=False), pooled.data, sizes)
