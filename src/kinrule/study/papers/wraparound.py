"""kNN with the arithmetic fault that would explain the soft-set paper's MNIST figures.

Subtracting pixels as unsigned bytes makes 0 - 1 into 255. No estimator does this, so the search is written out here.
"""

import numpy as np

from kinrule.runtime.jit import kernel, kernel_input
from kinrule.runtime.threads import map_threads, spans, thread_count

_QUERIES_AT_ONCE = 100
_ROWS_AT_ONCE = 32


@kernel
def _search(queries: np.ndarray, rows: np.ndarray, distances: np.ndarray, nearest: np.ndarray) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        for q in range(len(queries)):
            query = queries[q]
            for r in range(start, min(start + _ROWS_AT_ONCE, len(rows))):
                row, total = rows[r], np.int32(0)
                for j in range(len(query)):
                    wrapped = np.int32(np.uint8(query[j] - row[j]))
                    total = np.int32(total + wrapped * wrapped)
                at = distances.shape[1] - 1
                if total < distances[q, at]:
                    while at > 0 and total < distances[q, at - 1]:
                        distances[q, at], nearest[q, at] = distances[q, at - 1], nearest[q, at - 1]
                        at -= 1
                    distances[q, at], nearest[q, at] = total, r


def wrapped_neighbors(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
    """For each query, the k rows with the least sum of ((query - row) mod 256) squared; earlier rows win ties."""
    X, Q = kernel_input(X, np.uint8), kernel_input(Q, np.uint8)
    distances, nearest = np.full((len(Q), k), np.iinfo(np.int32).max, np.int32), np.zeros((len(Q), k), np.int32)
    map_threads(
        lambda span: _search(Q[span], X, distances[span], nearest[span]),
        spans(len(Q), _QUERIES_AT_ONCE),
        thread_count(),
    )
    return nearest
