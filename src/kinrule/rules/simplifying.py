"""Quinlan's simplification: drop the conditions that do not earn their place, then the rules."""

import math
from collections.abc import Sequence

import numpy as np

from kinrule.rules.bits import RowSets, count, members, packed, popcount
from kinrule.rules.matching import Matcher
from kinrule.rules.rule import Rule
from kinrule.runtime.jit import inner, kernel
from kinrule.table.schema import Value
from kinrule.table.table import Table

_CONFIDENCE = 0.25
_Z = 0.6744897501960817  # The normal deviate that is exceeded with that probability.


@inner
def _pessimistic_error(rows: float, errors: float) -> float:
    """The upper confidence limit of an error rate: exact for no errors, else Wilson's with continuity correction."""
    if errors >= rows:
        return 1.0
    if errors == 0:
        return 1 - _CONFIDENCE ** (1 / rows)
    errors += 0.5
    return (errors + _Z * _Z / 2 + _Z * math.sqrt(errors * (1 - errors / rows) + _Z * _Z / 4)) / (rows + _Z * _Z)


@kernel
def _drop_conditions(
    passing: np.ndarray, reaching: np.ndarray, own: np.ndarray, kept: np.ndarray, added: np.ndarray
) -> float:
    """Clear `kept` for one condition at a time while that does not raise the pessimistic error, which is returned.

    `added[c]` counts the rows, and the errors among them, that condition c alone keeps out.
    """
    while True:
        rows, errors = np.uint64(0), np.uint64(0)
        for c in range(len(kept)):
            added[c, 0] = added[c, 1] = 0
        for word in range(len(reaching)):
            inside, near = reaching[word], np.uint64(0)
            for c in range(len(kept)):
                if kept[c]:
                    near = near & passing[c, word] | inside & ~passing[c, word]
                    inside &= passing[c, word]
            rows += popcount(inside)
            errors += popcount(inside & ~own[word])
            for c in range(len(kept) if near else 0):
                added[c, 0] += popcount(near & ~passing[c, word])
                added[c, 1] += popcount(near & ~passing[c, word] & ~own[word])
        error = _pessimistic_error(float(rows), float(errors))
        best, best_error = -1, error
        for c in range(len(kept)):
            without = _pessimistic_error(float(rows + added[c, 0]), float(errors + added[c, 1]))
            if kept[c] and without <= best_error:
                best, best_error = c, without
        if best < 0:
            return error
        kept[best] = False


def _generalised(rules: Sequence[Rule], sets: RowSets, codes: dict[Value, int]) -> list[Rule]:
    """Each rule with fewer conditions.

    Rules that share no row, as a tree's do, are each judged on all rows and sorted, the most reliable first. Rules that
    overlap rely on their order, so they keep it and are judged on the rows that reach them.
    """
    covered, overlap = np.zeros_like(sets.everything), False
    for rule in rules:
        rows = sets.matching(rule.conditions)
        overlap = overlap or bool((covered & rows).any())
        covered |= rows
    reaching, errors = sets.everything.copy(), {}
    for rule in rules:
        passing = np.array([sets.passing(c) for c in rule.conditions], np.uint64).reshape(-1, len(reaching))
        kept, added = np.ones(len(passing), bool), np.empty((len(passing), 2), np.uint64)
        own = sets.of_class(codes[rule.label])
        error = _drop_conditions(passing, reaching, own, kept, added)
        conditions = tuple(condition for condition, keep in zip(rule.conditions, kept) if keep)
        rows = sets.matching(rule.conditions)
        if (reaching & rows & own).any():  # A rule that is never right has nothing to generalise from.
            errors[Rule(conditions, rule.label)] = error
        if overlap:
            reaching &= ~rows
    return list(errors) if overlap else sorted(errors, key=errors.__getitem__)


def _useful(rules: list[Rule], first: np.ndarray, sets: RowSets, codes: dict[Value, int]) -> list[Rule]:
    """From the last rule up, drop each whose rows the rules below it classify as well."""
    kept, right_below = [rules[-1]], sets.of_class(codes[rules[-1].label])
    reaching = packed(first == len(rules) - 1)
    order = np.argsort(first, kind="stable").astype(np.uint64)
    starts = np.cumsum([0, *np.bincount(first, minlength=len(rules))])
    for position in range(len(rules) - 2, -1, -1):
        decided = order[starts[position] : starts[position + 1]]
        np.bitwise_or.at(reaching, decided >> 6, 1 << (decided & 63))
        rows, own = sets.matching(rules[position].conditions), sets.of_class(codes[rules[position].label])
        if count(reaching & rows & own) > count(reaching & rows & right_below):
            kept.append(rules[position])
            right_below = right_below & ~rows | own & rows
    return kept[::-1]


def simplified(rules: Sequence[Rule], table: Table, labels: np.ndarray, classes: list[Value]) -> list[Rule]:
    """Fewer, shorter rules, ending with a default. `labels` are positions in `classes`."""
    sets, codes = RowSets(table, labels), {label: code for code, label in enumerate(classes)}
    shorter = [rule for rule in _generalised(rules, sets, codes) if rule.conditions]
    known, totals = packed(labels >= 0), np.bincount(labels[labels >= 0], minlength=len(classes))
    while True:
        left = sets.everything.copy()
        for rule in shorter:
            left &= ~sets.matching(rule.conditions)
        uncovered = np.bincount(labels[members(left & known)], minlength=len(classes))
        whole = [*shorter, Rule((), classes[int(np.lexsort((-totals, -uncovered))[0])])]
        kept = _useful(whole, Matcher(whole, table.schema).first_matches(table), sets, codes)
        if len(kept) == len(whole):
            return kept
        shorter = kept[:-1]
