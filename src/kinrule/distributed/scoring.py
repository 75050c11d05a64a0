"""Any fitted model's answers for a Dask collection, as another that is computed only when asked for."""

from typing import Any

import numpy as np
from dask.delayed import Delayed
from sklearn.exceptions import NotFittedError

from kinrule.distributed.partitions import by_rows, is_array, partitions
from kinrule.distributed.sharded import ShardedNeighbors
from kinrule.distributed.tasks import each, job
from kinrule.errors import missing_columns


def _answers(model: Any, proba: bool, X: Any) -> np.ndarray:
    if not len(X):
        return np.empty((0, len(model.classes_))) if proba else model.classes_[:0]
    return model.predict_proba(X) if proba else model.predict(X)


def _indexed(empty: Any, answers: np.ndarray, X: Any) -> Any:
    """The answers as a data frame or series like `empty`, with the rows' index."""
    if answers.ndim == 2:
        return type(empty)(answers, X.index, empty.columns)
    return type(empty)(answers, X.index, empty.dtype, empty.name)


def _scored(model: Any, X: Any, proba: bool) -> Any:
    if not hasattr(model, "classes_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted. Use the model that fit returned.")
    X = by_rows(X)
    if not is_array(X) and hasattr(model, "used_columns") and model.schema_.named:
        present, used = {str(name): name for name in X.columns}, model.used_columns()
        if missing := [name for name in used if name not in present]:
            raise missing_columns(missing, list(present))
    parts = partitions(X)
    is_sharded = isinstance(model, ShardedNeighbors)
    answers = model._scored(parts, proba) if is_sharded else each(_answers, parts, model, proba)
    return (_as_array if is_array(X) else _as_frame)(answers, X, parts, model.classes_, proba)


def _as_array(answers: list[Delayed], X: Any, _: list[Delayed], classes: np.ndarray, proba: bool) -> Any:
    import dask.array as da

    rest, dtype = ((len(classes),), np.float64) if proba else ((), classes.dtype)
    return da.concatenate([da.from_delayed(own, (rows, *rest), dtype) for own, rows in zip(answers, X.chunks[0])])


def _as_frame(answers: list[Delayed], X: Any, parts: list[Delayed], classes: np.ndarray, proba: bool) -> Any:
    import dask.dataframe as dd
    import pandas as pd

    index = X._meta.index
    empty = (
        pd.DataFrame(np.empty((0, len(classes))), index, classes)
        if proba
        else pd.Series(classes, name="prediction")[:0]
    )
    empty = empty.set_axis(index)
    indexed = list(map(job(_indexed, empty), answers, parts))
    return dd.from_delayed(indexed, empty, X.divisions if X.known_divisions else None, verify_meta=False)


def predict(model: Any, X: Any) -> Any:
    """Each row's class: a Dask array for an array, and a series with the same index for a data frame."""
    return _scored(model, X, proba=False)


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities: a Dask array, or a data frame with a column per class."""
    return _scored(model, X, proba=True)
