"""Send rows down a tree."""

from functools import cached_property
from typing import Any

import numpy as np

from kinrule.runtime.jit import bare_kernel
from kinrule.runtime.threads import map_threads, spans
from kinrule.table.schema import MISSING, Schema
from kinrule.table.table import Table
from kinrule.trees.entries import signed, unsigned
from kinrule.trees.tree import Tree

_STEP = np.dtype([("threshold", "f8"), ("slot", "u4"), ("child", "u4")])
"""All that a threshold needs. A leaf's child is 0."""
_REST = np.dtype([(name, "i4") for name in ("missing", "largest", "start", "stop", "is_category")])
_ROWS_TOGETHER = 128
_ROWS_PER_CALL = 1 << 13
_MOST_KEPT_PROBABILITIES = 1 << 21


@bare_kernel
def _descend(
    numbers: np.ndarray,
    codes: np.ndarray,
    steps: np.ndarray,
    rest: np.ndarray,
    values: np.ndarray,
    branches: np.ndarray,
    nodes: np.ndarray,
    moving: np.ndarray,
) -> None:
    """Rows step down together, so that the processor overlaps their loads and has no branch to guess."""
    for start in range(0, len(nodes) if steps[0]["child"] else 0, len(moving)):
        count = min(len(moving), len(nodes) - start)
        for at in range(count):
            moving[at] = start + at
        while count:
            still = unsigned(0)
            for at in range(count):
                row = moving[at]
                step, more = steps[nodes[row]], rest[nodes[row]]
                if step["threshold"] == step["threshold"]:
                    value = np.float64(numbers[row, step["slot"]])
                    branch = np.int32(value > step["threshold"]) if value == value else more["missing"]
                else:
                    value = codes[row, step["slot"]] if more["is_category"] else numbers[row, step["slot"]]
                    low, size = signed(more["start"]), more["stop"] - more["start"]
                    while size > 1:
                        low += (size >> 1) * (values[low + (size >> 1)] <= value)
                        size -= size >> 1
                    branch = branches[low] if size and values[low] == value else more["largest"]
                    if value != value or (more["is_category"] and value == MISSING):
                        branch = more["missing"]
                nodes[row] = node = np.uint32(step["child"] + branch)
                moving[still] = row
                still += unsigned(steps[node]["child"] != 0)
            count = signed(still)


class Walker:
    """A tree laid out for walking tables with these columns, which are some or all of those that it was fitted on."""

    def __init__(self, tree: Tree, fitted: Schema, given: Schema) -> None:
        self._cases, inner = tree.cases, np.flatnonzero(tree.splits.branches)
        used, places = np.unique(tree.splits.column[inner], return_inverse=True)
        columns = [fitted.columns[position] for position in used.tolist()]
        self._steps, self._rest = steps, rest = np.zeros(tree.node_count, _STEP), np.zeros(tree.node_count, _REST)
        steps["threshold"], steps["child"][inner] = tree.splits.threshold, tree.first_child[inner]
        steps["slot"][inner] = np.array([given.slots[column.name] for column in columns], np.int64)[places]
        rest["is_category"][inner] = np.array([column.is_category for column in columns], bool)[places]
        rest["missing"], rest["largest"] = tree.splits.missing, tree.largest
        sizes = np.bincount(tree.cases.node, minlength=tree.node_count)
        rest["stop"] = sizes.cumsum()
        rest["start"] = rest["stop"] - sizes

    def leaves(self, table: Table, threads: int = 1) -> np.ndarray:
        """Each row's leaf."""
        nodes, (_, values, branches) = np.zeros(len(table), np.uint32), self._cases

        def walk(span: slice) -> None:
            rows, moving = (table.numbers[span], table.codes[span]), np.empty(_ROWS_TOGETHER, np.uint32)
            _descend(*rows, self._steps, self._rest, values, branches, nodes[span], moving)

        map_threads(walk, spans(len(table), _ROWS_PER_CALL), threads)
        return nodes.astype(np.intp)


def leaves_of(tree: Tree, table: Table, threads: int = 1) -> np.ndarray:
    """The leaf of each row of a table that has the training schema."""
    return Walker(tree, table.schema, table.schema).leaves(table, threads)


class Predictor:
    """What prediction derives from a tree, each part on its first use."""

    def __init__(self, tree: Tree, schema: Schema, classes: np.ndarray) -> None:
        self._tree, self._schema, self._classes = tree, schema, classes

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self._tree, self._schema, self._classes)

    @cached_property
    def used(self) -> tuple[str, ...]:
        positions = np.flatnonzero(np.bincount(self._tree.splits.column + 1)[1:])
        return tuple(self._schema.names[position] for position in positions.tolist())

    @cached_property
    def predictions(self) -> np.ndarray:
        """By node."""
        return self._classes[self._tree.label]

    @cached_property
    def _all_columns(self) -> Walker:
        return Walker(self._tree, self._schema, self._schema)

    @cached_property
    def _used_columns(self) -> Walker:
        return Walker(self._tree, self._schema, self._schema.select(self.used))

    @cached_property
    def _probabilities(self) -> np.ndarray:
        return self._tree.probabilities(np.arange(self._tree.node_count))

    def leaves(self, table: Table, threads: int) -> np.ndarray:
        """`table` has all the fitted columns, or just the `used` ones."""
        walker = self._all_columns if len(table.schema) == len(self._schema) else self._used_columns
        return walker.leaves(table, threads)

    def probabilities(self, leaves: np.ndarray) -> np.ndarray:
        if self._tree.node_count * len(self._classes) > _MOST_KEPT_PROBABILITIES:
            return self._tree.probabilities(leaves)
        return self._probabilities.take(leaves, axis=0)
