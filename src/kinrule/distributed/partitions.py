"""From Dask arrays and data frames to tasks that give their partitions."""

from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from kinrule.distributed.tasks import each, job
from kinrule.errors import InputTypeError, KinruleError, missing_columns
from kinrule.table.cells import is_from


def is_array(X: Any) -> bool:
    return is_from(X, "dask.array", "Array")


def by_rows(X: Any) -> Any:
    """X, checked, with every column in each partition."""
    if is_from(X, "dask.dataframe", "DataFrame"):
        return X
    if not is_array(X):
        raise InputTypeError(
            f"X is a {type(X).__name__}. Pass a Dask array or data frame; for a table in memory, use the estimator's "
            "own fit and predict."
        )
    if X.ndim < 2:
        raise KinruleError(f"X must have rows and columns, but its shape is {X.shape}. Use X.reshape(-1, 1).")
    return X if X.npartitions == X.numblocks[0] else X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def partitions(collection: Any) -> list[Delayed]:
    # Optimising may join a data frame's partitions, and not alike for X and y.
    return (
        list(np.ravel(collection.to_delayed())) if is_array(collection) else collection.to_delayed(optimize_graph=False)
    )


def _lengths(collection: Any) -> tuple[int, ...]:
    if is_array(collection) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return dask.compute(*each(len, partitions(collection)))


def _column(target: str, frame: Any) -> tuple[Any, Any]:
    return frame.drop(columns=target), frame[target]


def _pair(X: Any, y: Any) -> tuple[Any, Any]:
    if len(X) != len(y):
        raise KinruleError(
            f"A partition of X has {len(X):,} rows, but its partition of y has {len(y):,}. Take X and y from the same "
            "data frame, or give the label column's name as y."
        )
    return X, y


def labelled_partitions(X: Any, y: Any) -> list[Delayed]:
    """Tasks that each give some rows and their labels. `y` goes with `X` by position, or names one of its columns."""
    X = by_rows(X)
    if isinstance(y, str):
        if is_array(X):
            raise KinruleError(f"An array has no column named {y!r}. Give the labels themselves as y.")
        if y not in X.columns:
            raise missing_columns([y], list(X.columns))
        return each(_column, partitions(X), y)
    if y is None or (y := y if dask.is_dask_collection(y) else np.asarray(y)).shape[1:] not in ((), (1,)) or not y.ndim:
        raise KinruleError("y should hold one label per row, or name the label column of X.")
    own, both_known = partitions(X), all(is_array(one) and not np.isnan(one.shape[0]) for one in (X, y))
    if both_known or getattr(y, "npartitions", 0) != len(own):
        y = _cut_like(y, _lengths(X))
    return list(map(job(_pair), own, partitions(y)))


def _cut_like(y: Any, lengths: tuple[int, ...]) -> Any:
    import dask.array as da

    if not isinstance(y, np.ndarray):
        y = y.copy() if is_array(y) else y.map_partitions(np.asarray, meta=np.asarray(y._meta))
        y = y.compute_chunk_sizes() if np.isnan(y.shape[0]) else y
    if len(y) != sum(lengths):
        raise KinruleError(f"X has {sum(lengths):,} rows but y has {len(y):,} labels. Give one label per row.")
    chunks = (lengths, *((size,) for size in y.shape[1:]))
    return y.rechunk(chunks) if is_array(y) else da.from_array(y, chunks, name=False)
