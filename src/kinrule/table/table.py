"""A table as kernels see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinrule.runtime.jit import kernel_input
from kinrule.table.packing import as_bytes, packed, unpacked
from kinrule.table.schema import MISSING, UNSEEN, Column, Schema, Value
from kinrule.table.stored import State, Stored

NUMBER_TYPES = (np.uint8, np.float32, np.float64)
"""The only types of `Table.numbers`: each further one would compile every kernel again."""


def recoded(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """`new_codes[codes]`, with `MISSING` and `UNSEEN` kept. If no code changes, it may be `codes` itself."""
    if (new_codes == np.arange(len(new_codes))).all():
        return kernel_input(codes, np.int32)
    return np.append(new_codes, (UNSEEN, MISSING)).astype(np.int32).take(codes)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers and category codes. Every estimator takes one as `X`, so a study converts only once.

    Both arrays are C-contiguous. They may share the caller's memory: never write to them, and copy what a model keeps.
    """

    schema: Schema
    numbers: np.ndarray
    """(rows, numeric columns), one of `NUMBER_TYPES`; finite, or NaN when missing."""
    codes: np.ndarray
    """(rows, category columns), int32; a position in the column's categories, `MISSING` or `UNSEEN`."""
    complete: bool
    """True promises that no number is missing."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays may come back from another process as read-only maps."""
        self.__dict__.update(state, numbers=kernel_input(state["numbers"]), codes=kernel_input(state["codes"]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.schema)

    def column(self, name: str) -> np.ndarray:
        """A strided view of one column's numbers or codes."""
        held = self.codes if self.schema.column(name).is_category else self.numbers
        return held[:, self.schema.slots[name]]

    def row(self, index: int, names: Sequence[str] | None = None) -> dict[str, Value | None]:
        """One row's values as plain data."""
        names = self.schema.names if names is None else names
        return {name: self.schema.column(name).plain(self.column(name)[index]) for name in names}

    def rows(self, names: Sequence[str]) -> list[dict[str, Value | None]]:
        """Every row's values in these columns, as plain data."""
        columns = [self.schema.column(name).plain_values(self.column(name)) for name in names]
        return [dict(zip(names, values)) for _, *values in zip(range(len(self)), *columns)]

    def take(self, rows: Any) -> "Table":
        """The rows at a slice, a mask or positions."""
        if isinstance(rows, slice):
            numbers, codes = np.ascontiguousarray(self.numbers[rows]), np.ascontiguousarray(self.codes[rows])
        else:  # `take` is several times quicker than indexing, on narrow rows.
            rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
            numbers, codes = self.numbers.take(rows, axis=0), self.codes.take(rows, axis=0)
        return Table(self.schema, numbers, codes, self.complete)

    def select(self, names: Sequence[str]) -> "Table":
        """The named columns, in that order."""
        if tuple(names) == self.schema.names:
            return self
        schema, slots = self.schema.select(names), self.schema.slots
        numbers = self.numbers.take([slots[column.name] for column in schema.numeric], axis=1)
        codes = self.codes.take([slots[column.name] for column in schema.categorical], axis=1)
        return Table(schema, numbers, codes, self.complete)

    def compacted(self) -> "Table":
        """Without the categories that no row has, as if these rows had been read alone."""
        changed: dict[str, Column] = {}
        codes = self.codes
        for slot, column in enumerate(self.schema.categorical):
            present = np.bincount(codes[:, slot] - UNSEEN, minlength=len(column.categories) - UNSEEN)[-UNSEEN:] > 0
            if not present.all():
                codes = codes if changed else codes.copy()
                codes[:, slot] = recoded(codes[:, slot], np.cumsum(present) - 1)
                kept = tuple(category for category, found in zip(column.categories, present) if found)
                changed[column.name] = column._replace(categories=kept)
        if not changed:
            return self
        columns = tuple(changed.get(column.name, column) for column in self.schema.columns)
        return replace(self, schema=replace(self.schema, columns=columns), codes=codes)

    def state(self) -> State:
        """The rows, without their schema. Codes, and whole numbers from 0 to 255, take only the bits they need."""
        small = as_bytes(self.numbers)
        numbers: State = {"numbers": self.numbers} if small is None else {"small_numbers": packed(small)}
        return {**numbers, "codes": packed(self.codes - MISSING)}

    @classmethod
    def restore(cls, stored: Stored, schema: Schema) -> "Table":
        if "small_numbers" in stored:
            numbers = unpacked(stored.part("small_numbers"), np.uint8, len(schema.numeric))
        else:
            numbers = stored.array("numbers", NUMBER_TYPES, (None, len(schema.numeric)), finite=False)
            stored.require(not np.isinf(numbers).any(), "numbers")
        codes = unpacked(stored.part("codes"), np.int32, len(schema.categorical)) + MISSING
        stored.require(len(codes) == len(numbers), "codes")
        stored.require((codes < [len(column.categories) for column in schema.categorical]).all(), "codes")
        return cls(schema, numbers, codes, not np.isnan(numbers).any())
