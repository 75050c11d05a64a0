"""Labelled rows, as a study passes them around."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrule.table.labels import conform_labels, plain_labels
from kinrule.table.table import Table


@dataclass(frozen=True, eq=False)
class Rows:
    """Training and test rows share their schema and `classes`."""

    table: Table
    classes: np.ndarray
    labels: np.ndarray
    """Positions in `classes`."""
    origins: np.ndarray
    """Each row's number in its source, from 1."""
    units: np.ndarray
    """Rows with one unit belong together: no split parts them, and intervals count them as related."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def y(self) -> np.ndarray:
        return np.asarray(self.classes[self.labels])

    @property
    def names(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in plain_labels(self.classes)]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, at: Any) -> "Rows":
        return Rows(self.table.take(at), self.classes, self.labels[at], self.origins[at], self.units[at])

    def sample(self, size: int, seed: int) -> "Rows":
        """At most `size` rows, in their order, with the classes in proportion."""
        if size >= len(self):
            return self
        shuffled = np.random.default_rng(seed).permutation(len(self))
        by_class = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        return self.take(np.sort(by_class[((np.arange(size) + 0.5) * len(self) / size).astype(np.intp)]))

    def predicted_by(self, model: Any) -> np.ndarray:
        """A model's predictions for these rows, as positions in `classes`."""
        return conform_labels(model.predict(self.table), self.classes)
