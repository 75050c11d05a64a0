"""Untidy tables in uneven partitions, for the tests of clusters."""

from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd


def untidy_frame(rows=600, seed=0):
    """Many ties, and missing values. The last rows alone have one class and one category; the first lack a column."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.round(random.normal(0, 2, rows), 1),
            "count": random.integers(0, 5, rows),
            "color": random.choice(["red", "green", "blue", "grey"], rows),
            "note": random.choice(["a", "b", None], rows),
        }
    )
    y = np.array(list("pqr"), object)[((X["size"] > 0) + (X.color == "red") * 1 + (random.random(rows) < 0.2)) % 3]
    X.loc[random.random(rows) < 0.1, "size"] = np.nan
    X.loc[:2, ["size", "note"]] = None
    X.loc[rows - 8 :, "color"], y[-6:] = "amber", "only here"
    return X, y


def cuts(rows):
    """Uneven, with empty partitions first and in the middle."""
    return [0, 0, 3, rows // 5, rows // 5, rows - 20, rows]


def partitioned(X, y):
    """A Dask data frame with the labels in column `label`, and the name of that column."""
    frame = X.assign(label=y)
    return dd.from_map(lambda ends: frame[slice(*ends)], list(pairwise(cuts(len(X)))), meta=frame[:0]), "label"


def chunked(array):
    return da.from_array(array, (tuple(np.diff(cuts(len(array))).tolist()), *[2] * (array.ndim - 1)))
