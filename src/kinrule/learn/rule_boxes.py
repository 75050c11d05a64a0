"""The compiled step of rule learning: improve one rule's conditions, one at a time.

A box is a rule's conditions on binned columns: uint8 of shape (SLOTS, 257). A slot's last entry is its column, or
EMPTY, and the others say which of that column's bins pass. A column's last bin holds its missing values. A category
column's last but one holds what has no bin of its own, unseen values included, and passes only in a NOT IN.

A row that a box covers is worth its weight times `1 - toll` if it has the rule's class, and `-toll` otherwise.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from kinrule.runtime.jit import inlined, inner, kernel

SLOTS = 16
EMPTY = 255
COLUMN = 256
_NOTHING = 1e-7
_MOST_PASSES = 8


class Rows(NamedTuple):
    """Binned training rows."""

    bins: np.ndarray
    """(rows, columns), uint8."""
    first_bin: np.ndarray
    """Where each column's bins start in a list of all bins, and where the last ends."""
    value_cost: np.ndarray
    """By column: what each listed category after the first costs, in conditions; 0 for a numeric column."""
    up_to: np.ndarray
    """(all bins, words): the rows in a bin or in an earlier one of its column."""
    labels: np.ndarray
    weights: np.ndarray


@kernel
def fill_up_to(bins: np.ndarray, first_bin: np.ndarray, up_to: np.ndarray) -> None:
    for row in range(len(bins)):
        for column in range(bins.shape[1]):
            up_to[first_bin[column] + bins[row, column], row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    for column in range(bins.shape[1]):
        for b in range(first_bin[column] + 1, first_bin[column + 1]):
            for word in range(up_to.shape[1]):
                up_to[b, word] |= up_to[b - 1, word]


@inner
def _passing(rows: Rows, slot: np.ndarray, passed: np.ndarray) -> None:
    """Any set of bins is the XOR of the running sets at its edges."""
    first = rows.first_bin[slot[COLUMN]]
    size = rows.first_bin[slot[COLUMN] + 1] - first
    for word in range(len(passed)):
        passed[word] = 0
    for b in range(size):
        if slot[b] != (slot[b + 1] if b + 1 < size else 0):
            edge = rows.up_to[first + b]
            for word in range(len(passed)):
                passed[word] ^= edge[word]


@inner
def _intersect(box: np.ndarray, passed: np.ndarray, active: np.ndarray, without: int, result: np.ndarray) -> None:
    for word in range(len(result)):
        result[word] = active[word]
    for s in range(SLOTS):
        if s != without and box[s, COLUMN] != EMPTY:
            other = passed[s]
            for word in range(len(result)):
                result[word] &= other[word]


@inner
def _tally_column(rows: Rows, chosen: np.ndarray, label: int, column: int, totals: np.ndarray) -> None:
    """Weigh the chosen rows by bin: `totals[bin]` is (other classes, the rule's class)."""
    first = rows.first_bin[column]
    for b in range(first, rows.first_bin[column + 1]):
        totals[b, 0] = totals[b, 1] = 0
    for word in range(len(chosen)):
        left = chosen[word]
        while left:
            row = np.uint64(64 * word) + trailing_zeros(left)
            left &= left - np.uint64(1)
            at = np.uint64(first + rows.bins[row, np.uint64(column)])
            totals[at, np.uint64(rows.labels[row] == label)] += rows.weights[row]


@inner
def _tally_all(rows: Rows, chosen: np.ndarray, held: np.ndarray, label: int, totals: np.ndarray) -> None:
    """The same for every column. `totals` was that of the `held` rows, so only the difference is counted."""
    for word in range(len(chosen)):
        left = chosen[word] ^ held[word]
        held[word] = chosen[word]
        while left:
            bit = trailing_zeros(left)
            left &= left - np.uint64(1)
            row = np.uint64(64 * word) + bit
            weight = rows.weights[row] if chosen[word] >> bit & np.uint64(1) else -rows.weights[row]
            side, bins = np.uint64(rows.labels[row] == label), rows.bins[row]
            for column in range(len(bins)):
                totals[np.uint64(rows.first_bin[column] + bins[column]), side] += weight


@inlined
def _worth(totals: np.ndarray, b: int, toll: float) -> float:
    return totals[b, 1] - toll * (totals[b, 0] + totals[b, 1])


@inner
def _best_bound(totals: np.ndarray, toll: float, slot: np.ndarray, to_beat: float) -> float:
    """The worth of the best bound on a column, which is written to `slot` if that is above `to_beat`."""
    missing = len(totals) - 1
    below, highest, lowest = 0.0, -np.inf, np.inf
    for b in range(missing):
        below += _worth(totals, b, toll)
        highest, lowest = max(highest, below), min(lowest, below)
    is_upper = highest >= below - lowest
    best = max(highest, below - lowest) + max(_worth(totals, missing, toll), 0.0)
    if best > to_beat:
        start, below = 0, _worth(totals, 0, toll)
        while start < missing - 1 and abs(below - (highest if is_upper else lowest)) > _NOTHING:
            start += 1
            below += _worth(totals, start, toll)
        stop = start
        while stop < missing - 1 and abs(_worth(totals, stop + 1, toll)) <= _NOTHING:
            stop += 1
        cut = stop if stop == missing - 1 else (start + stop) // 2  # The middle of the gap between rows.
        for b in range(missing):
            slot[b] = (b <= cut) == is_upper
        slot[missing] = _worth(totals, missing, toll) > _NOTHING
    return best


@inner
def _best_set(totals: np.ndarray, toll: float, price: float, slot: np.ndarray, to_beat: float) -> float:
    """The same for a category column, less the price of the values listed."""
    other = len(totals) - 2
    listing, refusing, most, least = 0.0, _worth(totals, other, toll), 0.0, 0.0
    for b in range(other):
        worth = _worth(totals, b, toll)
        listing += max(worth - price, 0.0)
        refusing += max(worth, -price)
        most, least = max(most, worth), min(least, worth)
    listing += min(most, price)  # The first value is free.
    refusing += min(-least, price)
    negated = refusing > listing + _NOTHING
    best = max(listing, refusing) + max(_worth(totals, other + 1, toll), 0.0)
    if best > to_beat:
        is_free = True
        for b in range(other):
            gain = -_worth(totals, b, toll) if negated else _worth(totals, b, toll)
            is_listed = gain > price or (is_free and gain > _NOTHING and gain == (-least if negated else most))
            is_free = is_free and not is_listed
            slot[b] = is_listed != negated
        slot[other] = negated
        slot[other + 1] = _worth(totals, other + 1, toll) > _NOTHING
    return best


@inner
def _cost(rows: Rows, slot: np.ndarray) -> float:
    column = slot[COLUMN]
    if column == EMPTY:
        return 0.0
    other, listed = rows.first_bin[column + 1] - rows.first_bin[column] - 2, 0
    for b in range(other):
        listed += slot[b] != slot[other]
    return 1 + rows.value_cost[column] * max(0, listed - 1)


@kernel
def improve(
    rows: Rows,
    box: np.ndarray,
    label: int,
    active: np.ndarray,
    penalty: float,
    prior_right: float,
    prior_rows: float,
    effort: int,
    covered: np.ndarray,
    sets: np.ndarray,
    tallies: np.ndarray,
) -> tuple[float, float, float]:
    """Change `box` until no single slot can do better on the `active` rows. Gives (right, wrong, cost) and `covered`.

    With no `prior_rows` it maximises right - wrong - 2 * penalty * cost. Otherwise it maximises the m-estimate
    (right - penalty * cost + prior_right) / (right + wrong + prior_rows), by making that the toll (Dinkelbach).
    `effort` 0 moves and drops conditions, 1 also adds them, and 2 also exchanges them. The last two are scratch.
    """
    chosen, held, one, every = sets[SLOTS], sets[SLOTS + 1], tallies[0], tallies[1]
    cost, right, wrong, is_tallied = 0.0, 0.0, 0.0, False
    for s in range(SLOTS):
        if box[s, COLUMN] != EMPTY:
            _passing(rows, box[s], sets[s])
            cost += _cost(rows, box[s])
    level, passes = np.int64(0), np.int64(0)
    while level <= effort and passes < _MOST_PASSES:
        has_changed, has_added = False, level == 0
        for s in range(SLOTS):
            slot = box[s]
            column = np.int64(slot[COLUMN])
            if has_added if column == EMPTY else level == 1:
                continue
            has_added = has_added or column == EMPTY
            _intersect(box, sets, active, np.int64(s), chosen)
            if level == 0:
                _tally_column(rows, chosen, label, column, one)
            else:
                if not is_tallied:
                    for b in range(len(every)):
                        every[b, 0] = every[b, 1] = 0
                    for word in range(len(held)):
                        held[word] = 0
                is_tallied = True
                _tally_all(rows, chosen, held, label, every)
            totals, own = one if level == 0 else every, 0 if column == EMPTY else column
            right = wrong = all_right = all_wrong = 0.0
            for b in range(rows.first_bin[own + 1] - rows.first_bin[own]):
                all_wrong += totals[rows.first_bin[own] + b, 0]
                all_right += totals[rows.first_bin[own] + b, 1]
                if column == EMPTY or slot[b]:
                    wrong += totals[rows.first_bin[own] + b, 0]
                    right += totals[rows.first_bin[own] + b, 1]
            toll = 0.5
            if prior_rows > 0:
                toll = max(0.01, (right - penalty * cost + prior_right) / (right + wrong + prior_rows))
            own_cost = _cost(rows, slot)
            before = right - toll * (right + wrong) - penalty * own_cost
            best = all_right - toll * (all_right + all_wrong)
            slot[COLUMN] = EMPTY
            for step in range(1 if level == 0 else len(rows.value_cost)):
                c = (own + step) % len(rows.value_cost)
                of_column, to_beat = totals[rows.first_bin[c] : rows.first_bin[c + 1]], best + penalty + _NOTHING
                if rows.value_cost[c]:
                    worth = _best_set(of_column, toll, penalty * rows.value_cost[c], slot, to_beat)
                else:
                    worth = _best_bound(of_column, toll, slot, to_beat)
                if worth > to_beat:
                    best, slot[COLUMN] = worth - penalty, c
            cost += _cost(rows, slot) - own_cost
            has_changed = has_changed or best > before + _NOTHING
            if slot[COLUMN] != EMPTY:
                _passing(rows, slot, sets[s])
        passes += has_changed
        level = np.int64(0) if has_changed and level > 0 else level + 1
    for word in range(len(covered)):
        chosen[word] = rows.up_to[rows.first_bin[1] - 1, word]
    _intersect(box, sets, chosen, np.int64(len(box)), covered)
    for word in range(len(covered)):
        chosen[word] = covered[word] & active[word]
    right, wrong = _weigh(rows, chosen, label)
    return right, wrong, cost


@inner
def _weigh(rows: Rows, chosen: np.ndarray, label: int) -> tuple[float, float]:
    right = total = 0.0
    for word in range(len(chosen)):
        left = chosen[word]
        while left:
            row = np.uint64(64 * word) + trailing_zeros(left)
            left &= left - np.uint64(1)
            right += rows.weights[row] * (rows.labels[row] == label)
            total += rows.weights[row]
    return right, total - right


@kernel
def path_box(
    row_bins: np.ndarray, first_bin: np.ndarray, value_cost: np.ndarray, nodes: np.ndarray, leaf: int, box: np.ndarray
) -> None:
    """The path to a row's leaf, as a box. `nodes[n]` is (parent, column, last bin on the left).

    A category split is narrowed to the row's own value, which `improve` widens again. If there are too many
    conditions, those nearest the root are kept.
    """
    for s in range(SLOTS):
        box[s, COLUMN] = EMPTY
    node, written = nodes[leaf, 0], 0
    while node >= 0:
        column, cut, node = nodes[node, 1], nodes[node, 2], nodes[node, 0]
        if column == EMPTY:
            continue
        own, missing = row_bins[column], first_bin[column + 1] - first_bin[column] - 1
        is_single = value_cost[column] > 0 or own == missing
        is_new = True
        for s in range(SLOTS):  # A deeper bound on the same side is the tighter one.
            is_new = is_new and not (box[s, COLUMN] == column and (is_single or box[s, 0] == (own <= cut)))
        if is_new:
            slot = box[written % SLOTS]
            written += 1
            for b in range(missing + 1):
                slot[b] = b == own if is_single else b < missing and (b <= cut) == (own <= cut)
            slot[COLUMN] = column
