"""Small whole numbers, stored in as many bits as each column needs."""

from typing import Any

import numpy as np

from kinrule.limits import MAX_ROWS
from kinrule.table.stored import State, Stored


def as_bytes(numbers: np.ndarray) -> np.ndarray | None:
    """The numbers as uint8, if that holds them exactly."""
    if numbers.dtype == np.uint8:
        return numbers
    if not (numbers.min(initial=0) >= 0 and numbers.max(initial=0) <= 255):
        return None
    narrow = numbers.astype(np.uint8)
    return narrow if np.array_equal(narrow, numbers) else None


def packed(values: np.ndarray) -> State:
    """Whole numbers from 0 up, as bit planes: plane b has bit b of each column that is wider than b, by columns."""
    widths = np.maximum(np.frexp(values.max(axis=0, initial=0).astype(np.float64))[1], 1).astype(np.uint8)
    columns, planes = np.ascontiguousarray(values.T), [np.empty(0, np.uint8)]
    for bit in range(widths.max(initial=0)):
        planes.append(np.packbits((columns[widths > bit] & (1 << bit)).astype(bool), axis=1).ravel())
    return {"rows": len(values), "widths": widths, "planes": np.concatenate(planes)}


def unpacked(stored: Stored, dtype: Any, width: int) -> np.ndarray:
    """What `packed` stored."""
    rows = stored.value("rows", int)
    stored.require(0 <= rows <= MAX_ROWS, "rows")
    widths = stored.array("widths", np.uint8, (width,), 1, np.iinfo(dtype).max.bit_length())
    shape = (int(widths.sum()), -(-rows // 8))
    planes = stored.array("planes", np.uint8, (shape[0] * shape[1],)).reshape(shape)
    columns = np.zeros((width, rows), dtype)
    for bit in range(widths.max(initial=0)):
        plane, planes = np.split(planes, [np.count_nonzero(widths > bit)])
        columns[widths > bit] |= np.unpackbits(plane, axis=1, count=rows).astype(dtype, copy=False) * (1 << bit)
    return np.ascontiguousarray(columns.T)
