"""A vote as plain data, from the same counts that decided it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kinrule.neighbors.memory import Memory
from kinrule.neighbors.voting import Outcome
from kinrule.rules.explaining import WrittenValues
from kinrule.search.refine import Found
from kinrule.table.labels import plain_labels
from kinrule.table.ties import TOLERANCE

_MOST_TIED_LISTED = 20
_MOST_COLUMNS = 40
"""The values of wider rows are left out."""


def explained(
    memory: Memory, numbers: np.ndarray | None, tie_rule: str, values: WrittenValues, found: Found, outcome: Outcome
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each query's number and explanation. `numbers` name the training rows."""
    table, labels, classes = memory.rows
    names, shown = plain_labels(classes), table.schema.names if len(table.schema) <= _MOST_COLUMNS else ()
    (starts, members), keys = memory.index.members(), [str(name) for name in names]
    for i, query in enumerate(found.queries.tolist()):
        entries = np.arange(found.starts[i], found.starts[i + 1])
        points = found.points[entries]
        sizes = starts[points + 1] - starts[points] if len(members) else np.ones(len(points), np.int64)
        distances, shares = found.distances[entries], outcome.tally.shares[entries]
        votes = shares * outcome.tally.weights[entries]
        votes /= votes @ sizes
        # Every row with a whole share is listed, and the first few of those that divide the rest.
        most = int(sizes[shares == 1].sum()) + _MOST_TIED_LISTED
        listed = sorted(
            (distances[at], row, at)
            for at, point in enumerate(points[:most].tolist())
            for row in (members[starts[point] : starts[point + 1]][:most].tolist() if len(members) else [point])
        )[:most]
        neighbors = [
            {
                "index": row,
                "row": row + 1 if numbers is None else int(numbers[row]),
                "label": names[labels[row]],
                "distance": float(distance),
                "share": float(shares[at]),
                "vote": float(votes[at]),
                "values": table.row(row, shown),
            }
            for distance, row, at in listed
        ]
        yield (
            query,
            {
                "prediction": names[outcome.winners[i]],
                "probabilities": dict(zip(keys, outcome.probabilities[i].tolist())),
                "values": {name: values.at(name, query) for name in shown},
                "neighbors": neighbors,
                "more_tied": int(sizes.sum()) - len(listed),
                "tie": _tie(outcome, i, names, tie_rule),
            },
        )


def _tie(outcome: Outcome, i: int, names: list[Any], rule: str) -> dict[str, Any] | None:
    probabilities, keys, winner = outcome.probabilities[i], outcome.keys[i], outcome.winners[i]
    tied = np.flatnonzero(probabilities >= probabilities[winner] * (1 - TOLERANCE))
    if len(tied) == 1:
        return None
    alone = (keys[tied] >= keys[winner] - TOLERANCE * abs(keys[winner])).sum() == 1
    return {
        "classes": [names[c] for c in tied],
        "rule": rule,
        "figures": None if rule == "random" else np.abs(keys[tied]).tolist(),
        "last_resort": not alone,
    }
