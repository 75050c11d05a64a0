"""From rows to a rule list: grow the forest, choose the penalty and whether to invent rows, and search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinrule.learn.rule_bins import Binning, named_categories, pooled
from kinrule.learn.rule_boxes import Rows, fill_up_to
from kinrule.learn.rule_forest import FOLDS, Forest
from kinrule.learn.rule_search import Ground, Listing, Search
from kinrule.rules.bits import members, packed
from kinrule.rules.rule import Rule
from kinrule.runtime.threads import map_threads
from kinrule.table.schema import Value
from kinrule.table.table import Table

MOST_ROWS = 250_000
L = dict(aug=8, cap=40000, share=2 / 3)
_ROWS_FOR_ONE_FOLD = 6_000


class Choice(NamedTuple):
    penalty: float
    invents: bool


def _sample(weights: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """About `MOST_ROWS` rows, drawn by weight so that a rare, heavy class stays, and their weights averaging 1."""
    chances = np.minimum(1, weights * (MOST_ROWS / weights.sum())) if len(weights) > MOST_ROWS else weights > 0
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(weights)) < chances)
    return rows, weights[rows] / chances[rows]


class Learner:
    """The forest and bins of one table, from which lists can be searched."""

    def __init__(self, table: Table, labels: np.ndarray, weights: np.ndarray, classes: int, seed: int, threads: int):
        self._seed, self._threads = seed, threads
        rows, weights = _sample(weights, seed)
        self._unit = float(weights.mean())  # The errors that one drawn row stands for.
        if len(rows) < len(table):
            table, labels = table.take(rows), labels[rows]
        named = named_categories(table)
        self._forest = Forest(pooled(table, named), labels, weights / self._unit, classes, seed, threads)
        self._binning = Binning(self._forest, named)
        self._bins = self._binning.bins(self._forest.real.table, threads)
        self._real = self._rows(self._bins, labels, self._forest.real.weights)

    def choose(self, penalty: float | None) -> Choice:
        forest = self._forest
        total = forest.real.weights.sum()
        noise = sum(map(forest.errors, range(FOLDS))) / total
        guess = max(0.5, noise * math.sqrt(total) / 3 * (2 / max(2, forest.classes)) ** 0.35)
        return Choice(guess * self._unit if penalty is None else penalty, True)

    def learn(self, choice: Choice, sizes: Sequence[int], classes: list[Value]) -> list[list[Rule]]:
        """For each of the descending `sizes`, at most that many rules and then the default."""
        ground = self._ground(None, choice.invents)
        search = Search(ground, choice.penalty / self._unit, self._seed)
        best = min(self._search([(ground, search.penalty)])[0], key=search.loss)
        return [
            [
                *(Rule(self._binning.conditions(rule.box), classes[rule.label]) for rule in listing.rules),
                Rule((), classes[listing.default]),
            ]
            for listing in search.shortened(best, sizes)
        ]

    def _search(self, tasks: Sequence[tuple[Ground, float]]) -> list[list[Listing]]:
        both = [(*task, spare_majority) for task in tasks for spare_majority in (False, True)]
        found = map_threads(lambda task: Search(task[0], task[1], self._seed).run(task[2]), both, self._threads)
        return [found[at : at + 2] for at in range(0, len(found), 2)]

    def _rows(self, bins: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[Rows, list[np.ndarray]]:
        first_bin = self._binning.first_bin
        up_to = np.zeros((first_bin[-1], (len(bins) + 63) // 64), np.uint64)
        fill_up_to(bins, first_bin, up_to)
        of_class = [packed(labels == label) for label in range(self._forest.classes)]
        return Rows(bins, first_bin, self._binning.value_cost, up_to, labels, weights), of_class

    def _ground(self, fold: int | None, invents: bool) -> Ground:
        """The rows outside a fold, and the trees that never saw it."""
        forest, nodes = self._forest, self._binning.nodes
        (_, labels, weights, leaves), training = forest.real, forest.folds != fold
        leaves = leaves[forest.trees_without(fold)]
        if not invents:
            return Ground(*self._real, nodes, leaves, packed(training))
        count = min(L["aug"] * int(training.sum()), L["cap"])
        more = forest.invent(count, fold, np.random.default_rng([self._seed, FOLDS if fold is None else fold]))
        scale = L["share"] * weights[training].sum() / max(more.weights.sum(), 1e-9)
        rows = self._rows(
            np.concatenate([self._bins, self._binning.bins(more.table, self._threads)]),
            np.concatenate([labels, more.labels]),
            np.concatenate([weights * (1 - L["share"]), more.weights * scale]),
        )
        return Ground(*rows, nodes, np.hstack([leaves, more.leaves]), packed(np.append(training, more.weights > 0)))
