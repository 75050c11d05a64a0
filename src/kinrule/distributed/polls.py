"""Each shard's nearest rows as votes, and their exact merge.

A shard reports every row up to its own k-th distance, ties included. That distance is never below the k-th of all
shards, so the merged votes have every row that one machine would count.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from kinrule.distributed.shards import Common, Shard
from kinrule.distributed.tasks import by_shard, job, merged
from kinrule.neighbors.memory import Rows
from kinrule.neighbors.votes import Ballots
from kinrule.neighbors.voting import Outcome, Voting, in_parts
from kinrule.runtime.threads import spans
from kinrule.search.refine import Found
from kinrule.table.table import Table


class Votes(NamedTuple):
    """What rows at one distance from a query give one class. The votes of a query are together, nearest first."""

    queries: np.ndarray
    distances: np.ndarray
    classes: np.ndarray
    masses: np.ndarray
    sizes: np.ndarray
    """Rows. One that gives to several classes is counted with the first."""

    def take(self, at: np.ndarray) -> "Votes":
        return Votes(*(array[at] for array in self))


def _joined(parts: list[Votes]) -> Votes:
    return Votes(*map(np.concatenate, zip(*parts)))


def _changes(*keys: np.ndarray) -> np.ndarray:
    """Where a run of equal keys begins."""
    return np.flatnonzero(np.append(True, np.logical_or.reduce([key[1:] != key[:-1] for key in keys])))


def _votes_of(found: Found, ballots: Ballots, k: int) -> Votes:
    points = found.points.astype(np.int64)
    queries = found.queries.astype(np.int32).repeat(np.diff(found.starts))
    sizes = ballots.sizes[points].astype(np.int64) if len(ballots.sizes) else np.ones(len(points), np.int64)
    if len(ballots.starts):
        counts = ballots.starts[points + 1] - ballots.starts[points]
        entry, firsts = np.arange(len(points)).repeat(counts), counts.cumsum() - counts
        within = np.arange(len(entry)) - firsts[entry]
        at = ballots.starts[points[entry]] + within
        votes = Votes(
            queries[entry],
            found.distances[entry],
            ballots.classes[at],
            ballots.masses[at],
            sizes[entry] * (within == 0),
        )
    else:
        votes = Votes(queries, found.distances, ballots.classes[points], np.ones(len(points)), sizes)
    if len(points) <= 2 * k * len(found.queries):
        return votes
    # Thousands of rows may tie, and only their sum by class has to travel.
    votes = votes.take(np.lexsort((votes.classes, votes.distances, votes.queries)))
    runs = _changes(*votes[:3])
    return votes.take(runs)._replace(
        masses=np.add.reduceat(votes.masses, runs), sizes=np.add.reduceat(votes.sizes, runs)
    )


def _poll(k: int, crisp: bool, shard: Shard, queries: Table) -> Votes:
    parts = [Votes(*(np.empty(0, dtype) for dtype in (np.int32, np.float64, np.int32, np.float64, np.int64)))]
    if len(queries):
        ballots = shard.model()._voting(shard, queries.take(slice(0, 1)), k, crisp).ballots
        shard.index.search(queries, min(k, len(shard.index)), lambda found: parts.append(_votes_of(found, ballots, k)))
    votes = _joined(parts)
    return votes.take(votes.queries.argsort(kind="stable"))


def _nearest(k: int, one: Votes, other: Votes) -> Votes:
    """The votes of both, up to the distance at which each query has k rows."""
    votes = _joined([one, other])
    if not len(votes.queries):
        return votes
    votes = votes.take((votes.queries + 1j * votes.distances).argsort(kind="stable"))  # Merges two sorted runs.
    before, levels, firsts = votes.sizes.cumsum() - votes.sizes, _changes(*votes[:2]), _changes(votes.queries)
    nearer = before[levels] - before[firsts][votes.queries[levels]]
    return votes.take(np.flatnonzero((nearer < k).repeat(np.diff(levels, append=len(before)))))


def polled(shards: list[Delayed], queries: list[Delayed], k: int, crisp: bool = False) -> list[Delayed]:
    """For each task that gives a `Table`, one that gives its rows' `Votes`."""
    polls = by_shard(job(_poll, k, crisp), [(shard, own) for own in queries for shard in shards], len(shards))
    return [merged(partial(_nearest, k), polls[span]) for span in spans(len(polls), len(shards))]


def voting(common: Common, queries: Table, k: int) -> Voting:
    """How the model votes for these queries. Its ballots are to be replaced."""
    sample = Shard(common, Rows(queries.take(slice(0, 1)), np.zeros(1, np.int32), common.classes))
    return sample.model()._voting(sample, queries, k, left_out=True)


def outcomes(way: Voting, votes: Votes) -> Iterator[tuple[np.ndarray, Outcome]]:
    """The queries, a few at a time, with their outcome. Each vote counts as a point of its own."""
    starts, count = np.append(_changes(votes.queries), len(votes.queries)), len(votes.queries)
    ballots = Ballots(np.arange(count + 1), votes.classes, votes.masses, votes.sizes)
    found = Found(np.arange(len(starts) - 1), starts, votes.distances, np.arange(count, dtype=np.int32))
    for part in in_parts(found, len(way.class_totals)):
        yield part.queries, way._replace(ballots=ballots).outcome(part)
