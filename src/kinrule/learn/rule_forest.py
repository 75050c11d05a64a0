"""The randomised trees behind a rule list. Their paths start its rules, and their votes label invented rows."""

import math
from typing import NamedTuple

import numpy as np

from kinrule.runtime.threads import map_threads
from kinrule.table.table import Table
from kinrule.trees.folds import stratified_folds
from kinrule.trees.grower import Grower
from kinrule.trees.impurity import ENTROPY
from kinrule.trees.nodes import Settings
from kinrule.trees.walking import Walker

FOLDS = 3
P = dict(T=16, win=5, interp=1.0, margin=1.0, cols=0.25, mix=0.5, ext=1)
_DEEPEST = 48


class Labelled(NamedTuple):
    """Rows to learn from."""

    table: Table
    labels: np.ndarray
    weights: np.ndarray
    leaves: np.ndarray
    """(trees, rows): each row's leaf, numbered through the whole forest."""


class Forest:
    """Tree t never sees the rows of fold `t % FOLDS`, so one forest serves both validation and the final list."""

    def __init__(
        self, table: Table, labels: np.ndarray, weights: np.ndarray, classes: int, seed: int, threads: int
    ) -> None:
        self.classes, self._threads = classes, threads
        self.folds = stratified_folds(labels, FOLDS, seed)
        grower, width = Grower(table, labels, classes, threads=threads), len(table.schema)
        self._whole = grower.ranked.whole[[table.schema.positions[column.name] for column in table.schema.numeric]]
        columns = math.ceil(max(math.sqrt(width), min(width * P["cols"], 16)))
        per_fold = int(np.clip(4e6 // (len(table) * columns), 4, P["T"]))
        whole_weights = np.maximum(1, np.rint(weights * 64)) if np.ptp(weights) else np.ones(len(table))

        def grow(number: int) -> tuple:
            settings = Settings(ENTROPY, max_depth=_DEEPEST, columns_per_node=columns, seed=seed + number)
            tree = grower.grow(settings, whole_weights * (self.folds != number % FOLDS))
            walker = Walker(tree, table.schema, table.schema)
            return tree, walker, walker.leaves(table)

        self.trees, self._walkers, leaves = zip(*map_threads(grow, range(FOLDS * per_fold), threads))
        self.first_node = np.cumsum([0, *(tree.node_count for tree in self.trees)])
        self._node_labels = np.concatenate([tree.label for tree in self.trees])
        self._node_order = np.concatenate([tree.count_start for tree in self.trees]).astype(np.int32)
        self.real = Labelled(table, labels, weights, (np.array(leaves) + self.first_node[:-1, None]).astype(np.int32))

    def trees_without(self, fold: int | None) -> np.ndarray:
        """The trees that never saw a fold; all of them for None."""
        return np.arange(len(self.trees)) if fold is None else np.arange(fold, len(self.trees), FOLDS)

    def errors(self, fold: int) -> float:
        """The weight of a fold's rows that the trees which never saw it get wrong."""
        held = np.flatnonzero(self.folds == fold)
        winners, _ = self._vote(self.real.leaves[self.trees_without(fold)][:, held])
        return float(self.real.weights[held] @ (winners != self.real.labels[held]))

    def invent(self, count: int, fold: int | None, random: np.random.Generator) -> Labelled:
        """Rows that mix two real rows from nearby leaves, weighted by the margin of the trees' vote on them.

        A short list cannot see, from the real rows alone, which of many equally good conditions will generalise. The
        forest can, and passes that on through these.
        """
        table, trees = self.real.table, self.trees_without(fold)
        rows = random.permutation(np.flatnonzero(self.folds != fold))
        pairs = []
        for tree in trees[:: max(1, len(trees) // 8)]:
            in_order = rows[self._node_order[self.real.leaves[tree, rows]].argsort(kind="stable")]
            at = random.integers(len(rows), size=-(-count // min(8, len(trees))))
            beside = at + random.integers(1, P["win"] + 1, len(at)) * random.choice([-1, 1], len(at))
            pairs.append(in_order[[at, beside.clip(0, len(rows) - 1)]])
        first, second = (table.take(side[:count]) for side in np.concatenate(pairs, axis=1))
        codes = np.where(random.random(first.codes.shape, np.float32) < P["mix"], second.codes, first.codes)
        mixed = Table(table.schema, self._mixed(first.numbers, second.numbers, random), codes, table.complete)
        found = map_threads(
            lambda tree: self._walkers[tree].leaves(mixed) + self.first_node[tree], trees, self._threads
        )
        leaves = np.array(found, np.int32)
        labels, margins = self._vote(leaves)
        return Labelled(mixed, labels, margins ** P["margin"], leaves)

    def _mixed(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each number from one parent or the other, moved by up to half their difference."""
        is_second = random.random(first.shape, np.float32) < P["mix"]
        taken = np.where(is_second, second, first)
        shift = (random.random(first.shape, np.float32) - np.float32(0.5)) * np.float32(P["interp"])
        with np.errstate(over="ignore", invalid="ignore"):
            moved = taken + shift * np.subtract(second, first, dtype=np.result_type(first, np.float32))
        np.rint(moved, out=moved, where=self._whole)
        if first.dtype == np.uint8:
            return moved.clip(0, 255).astype(np.uint8)
        return np.where(np.isfinite(moved), moved, taken)

    def _vote(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's most voted class, and its lead over the next as a share of the trees."""
        rows = np.arange(leaves.shape[1])
        votes = np.zeros((len(rows), self.classes), np.uint8)
        starts = rows * self.classes
        for labels in self._node_labels[leaves]:
            votes.reshape(-1)[starts + labels] += 1
        winners = votes.argmax(axis=1)
        top = votes[rows, winners]
        votes[rows, winners] = 0
        return winners.astype(np.int32), (top - votes.max(axis=1)) / len(leaves)
