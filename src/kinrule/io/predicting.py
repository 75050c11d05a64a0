"""A model's predictions for a source, batch by batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kinrule.errors import KinruleError, listing
from kinrule.io.dataset import DatasetReader
from kinrule.runtime.threads import spans
from kinrule.table.labels import conform_labels, plain_labels

_PROBABILITIES_AT_ONCE = 1 << 22


def predictions(model: Any, reader: DatasetReader, proba: bool = False) -> Iterator[pa.Table]:
    """The kept columns, `prediction` and, with `proba`, `probability_<class>`. There is always a first batch."""
    labels = plain_labels(model.classes_)
    classes = pa.array(labels if len(set(map(type, labels))) == 1 else list(map(str, labels)))
    names = ["prediction", *(f"probability_{label}" for label in labels if proba)]
    if clashing := [name for name in reader.keep if name in names]:
        raise KinruleError(f"--keep {listing(clashing)} would give the output two columns of that name. Rename it.")
    names, is_empty = [*reader.keep, *names], True
    for batch in reader.batches():
        for span in spans(len(batch.rows), _PROBABILITIES_AT_ONCE // len(labels) if proba else len(batch.rows)):
            X, shares = batch.X[span], []
            if proba:
                probabilities = model.predict_proba(X)
                winners, shares = probabilities.argmax(axis=1), list(np.ascontiguousarray(probabilities.T))
            else:
                winners = conform_labels(model.predict(X), model.classes_)
            kept = [values[span] for values in batch.kept.values()]
            yield pa.table([*kept, pa.DictionaryArray.from_arrays(winners, classes), *shares], names)
        is_empty = False
    if is_empty:
        yield pa.table([pa.array([], pa.string())] * len(names), names)


def explain_row(model: Any, reader: DatasetReader, row: int) -> Any:
    """The explanation of one row, counting from 1. A pipeline's is in terms of what its last step sees."""
    X, last = None, 0
    for batch in reader.batches():  # To the end, so that every guess is checked and told, as for `predictions`.
        if last < row <= batch.rows[-1]:
            X = batch.X.slice(row - last - 1, 1)
        last = int(batch.rows[-1])
    if X is None:
        raise KinruleError(f"{reader.name} has no row {row:,}: it has {last:,}. Rows count from 1, below the header.")
    if not hasattr(model, "steps"):
        return model.explain(X)
    for _, step in model.steps[:-1]:
        X = step.transform(X)
    return model[-1].explain(X)
