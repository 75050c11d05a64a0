"""From neighbours to class scores.

Each row nearer than the k-th distance has a share of 1, and all rows at that distance divide what is left of k.
"""

from typing import NamedTuple

import numpy as np

from kinrule.runtime.jit import Whole, inlined, kernel
from kinrule.search.refine import Found


class Ballots(NamedTuple):
    """What each point gives each class: point p has entries `starts[p]` to `starts[p + 1]`.

    With `starts` and `masses` empty, point p simply gives 1 to `classes[p]`.
    """

    starts: np.ndarray
    classes: np.ndarray
    masses: np.ndarray
    sizes: np.ndarray
    """Rows per point, or empty."""


class Tally(NamedTuple):
    scores: np.ndarray
    """(queries, classes): the sum of share x weight."""
    closeness: np.ndarray
    """(queries, classes): minus the sum of share x distance."""
    shares: np.ndarray
    """For each entry of `Found`, the share of each of its rows."""
    weights: np.ndarray
    """For each entry, its weight as a fraction of the nearest's."""


@inlined
def _entries(ballots: Ballots, point: Whole) -> tuple[int, int]:
    return (ballots.starts[point], ballots.starts[point + 1]) if len(ballots.starts) else (point, point + 1)


@kernel
def _count(
    found: Found, ballots: Ballots, k: int, exponent: float, own: np.ndarray, level: np.ndarray, out: Tally
) -> None:
    for q in range(len(found.queries)):
        start, stop, left, nearest = found.starts[q], found.starts[q + 1], k, -1.0
        # A left-out row is among the first, at distance 0, and is taken away from them.
        size = -1 if len(own) else 0
        if len(own):
            level[own[q]] = -1.0
        while start < stop and left > 0:
            # Rows at one distance are counted first and weighted after, so that their order cannot matter.
            distance, end = found.distances[start], start
            while end < stop and found.distances[end] == distance:
                point = np.int64(found.points[end])
                size += ballots.sizes[point] if len(ballots.sizes) else 1
                first, last = _entries(ballots, point)
                for entry in range(first, last):
                    level[ballots.classes[entry]] += ballots.masses[entry] if len(ballots.masses) else 1.0
                end += 1
            nearest = distance if nearest < 0 and size else nearest
            share, weight = 1.0 if size <= left else left / size, 1.0
            if exponent and size and distance != nearest:  # As a ratio to the nearest, no power can overflow.
                ratio = nearest / distance
                weight = ratio if exponent == 1 else ratio * ratio if exponent == 2 else ratio**exponent
            for at in range(start, end):
                out.shares[at], out.weights[at] = share, weight
                first, last = _entries(ballots, np.int64(found.points[at]))
                for entry in range(first, last):
                    voted = ballots.classes[entry]
                    out.scores[q, voted] += level[voted] * share * weight
                    out.closeness[q, voted] -= level[voted] * share * min(distance, 1e290)
                    level[voted] = 0.0
            start, left, size = end, left - size, 0


def count_votes(found: Found, ballots: Ballots, classes: int, k: int, exponent: float, own: np.ndarray) -> Tally:
    """Neighbours weigh 1 / distance ** exponent. `own` is each query's class if it is a left-out row, else empty."""
    shape, entries = (len(found.queries), classes), len(found.points)
    tally = Tally(np.zeros(shape), np.zeros(shape), np.zeros(entries), np.zeros(entries))
    _count(found, ballots, int(k), float(exponent), own, np.zeros(classes), tally)
    return tally
