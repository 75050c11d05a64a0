"""From candidates to true neighbours, with the proof that no other point could be one."""

from typing import NamedTuple

import numpy as np

from kinrule.runtime.jit import inner, kernel
from kinrule.search.candidates import Bound, Candidates, highest_score, keep_lowest
from kinrule.search.distance import Points, distance
from kinrule.search.metric import Metric
from kinrule.search.space import Space


class Found(NamedTuple):
    """For some queries, the points up to the k-th nearest row and all that tie with it, by distance, then point."""

    queries: np.ndarray
    """Row numbers among the queries."""
    starts: np.ndarray
    """Query `queries[i]` has entries `starts[i]` to `starts[i + 1]`."""
    distances: np.ndarray
    points: np.ndarray


class Refined(NamedTuple):
    found: Found
    enough: np.ndarray
    """For each query, a limit that would have been enough."""
    proven: np.ndarray
    """Whether its own limit was. Only these queries are in `found`."""
    measured: int
    """How many true distances it took."""


@inner
def _sort(distances: np.ndarray, points: np.ndarray, count: int) -> None:
    """Shell's sort, by distance and then point."""
    gap = 1
    while gap * 6 < count:
        gap = gap * 9 // 4 + 2
    while gap > 0:
        for i in range(gap, count):
            value, point, j = distances[i], points[i], i
            while j >= gap and (
                distances[j - gap] > value or (distances[j - gap] == value and points[j - gap] > point)
            ):
                distances[j], points[j] = distances[j - gap], points[j - gap]
                j -= gap
            distances[j], points[j] = value, point
        gap = 0 if gap == 1 else max(1, (gap - 1) * 4 // 9)


@kernel
def _refine(
    metric: Metric,
    divisors: np.ndarray,
    points: Points,
    queries: Points,
    found: Candidates,
    bound: Bound,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    enough: np.ndarray,
) -> int:
    """Leave each query's neighbours at the start of its candidates, with distances in place of scores."""
    gaps, nearest, distances, chosen = scratch
    measured = 0
    for q in range(len(enough)):
        for j in range(len(nearest)):
            nearest[j] = np.inf
        # The best-scored go first: they nearly fix the k-th distance, which then rules out most of the rest.
        scores, above, up_to, count = found.scores[q], -1.0, found.best[q, 0], 0
        for stage in range(2):
            for j in range(found.counts[q]):
                if above < scores[j] <= up_to:
                    point = found.points[q, j]
                    value = distance(metric, divisors, points, point, queries, q, gaps)
                    measured += 1
                    if value <= nearest[0]:
                        distances[count], chosen[count] = value, point
                        count += 1
                        keep_lowest(nearest, value, found.sizes[point] if len(found.sizes) else 1)
                        kth = np.sqrt(2 * nearest[0]) if metric.cosine else nearest[0]
                        enough[q] = highest_score(kth, bound.gain, bound.margins[q], metric.power)
                        up_to = enough[q] if stage else up_to
            above, up_to = up_to, enough[q]
        kept = 0
        for j in range(count):
            scores[kept], found.points[q, kept] = distances[j], chosen[j]
            kept += distances[j] <= nearest[0]
        _sort(scores, found.points[q], kept)
        found.counts[q] = kept
    return measured


@kernel
def _gather(
    found: Candidates, proven: np.ndarray, starts: np.ndarray, distances: np.ndarray, points: np.ndarray
) -> None:
    for i in range(len(proven)):
        q, start = proven[i], starts[i]
        for j in range(found.counts[q]):
            distances[start + j], points[start + j] = found.scores[q, j], found.points[q, j]
        starts[i + 1] = start + found.counts[q]


def refine(space: Space, queries: Points, rows: np.ndarray, candidates: Candidates, bound: Bound) -> Refined:
    """Measure the candidates of the queries, whose row numbers are `rows`."""
    k, capacity = candidates.best.shape[1], candidates.scores.shape[1]
    scratch = np.empty(len(space.table.schema)), np.empty(k), np.empty(capacity), np.empty(capacity, np.int32)
    enough = np.empty(len(rows))
    measured = _refine(space.metric, space.divisors, space.points, queries, candidates, bound, scratch, enough)
    proven = enough <= candidates.limits[: len(rows)]
    done, total = proven.nonzero()[0], candidates.counts[proven].sum()
    found = Found(rows[done], np.zeros(len(done) + 1, np.int64), np.empty(total), np.empty(total, np.int32))
    _gather(candidates, done, *found[1:])
    return Refined(found, enough, proven, measured)
