"""One column of any library's table, as numbers or as codes."""

import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinrule.errors import InputTypeError, KinruleError
from kinrule.table.schema import MISSING, SECONDS_PER_DAY, Column, Value, category_text
from kinrule.table.table import recoded

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Cells(NamedTuple):
    """A column's description, and its numbers (NaN when missing) or codes."""

    column: Column
    values: np.ndarray


def number_kind(dtype: np.dtype) -> str:
    return "integer" if dtype.kind in "iu" else "float32" if dtype.itemsize <= 4 else "float64"


def read_cells(name: str, source: Any) -> Cells:
    """Read a one-dimensional NumPy, pandas or Arrow array."""
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return _from_arrow(name, source)
    if not isinstance(source.dtype, np.dtype):
        if source.dtype == "category" and source.dtype.categories.inferred_type == "string":
            return _categories(name, source.dtype.categories.tolist(), getattr(source, "array", source).codes)
        try:
            return _from_arrow(name, pa.array(source))
        except (pa.ArrowException, TypeError):  # Sparse columns, and categories of several types.
            source = source.astype(object)
    array = np.asarray(source)
    if array.dtype.kind in "iuf":
        return Cells(Column(name, number_kind(array.dtype)), array)
    if array.dtype.kind == "b":
        return Cells(Column(name, "category", (False, True)), array.astype(np.int32))
    if array.dtype.kind == "c":
        raise KinruleError(f"Complex data not supported: give column {name!r} as real and imaginary parts.")
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] not in _PER_SECOND:
        is_date = array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] in "YMWD"
        array = array.astype("M8[D]" if is_date else f"{array.dtype.kind}8[us]")
    if array.dtype.kind in "OT":
        return _from_objects(name, array.astype(object, copy=False))
    return _from_arrow(name, pa.array(array.astype(str) if array.dtype.kind == "S" else array, from_pandas=True))


def _from_objects(name: str, array: np.ndarray) -> Cells:
    try:
        typed = pa.array(array, from_pandas=True)
        if pa.types.is_string(typed.type) or pa.types.is_boolean(typed.type) or pa.types.is_integer(typed.type):
            return _from_arrow(name, typed)
    except (pa.ArrowException, OverflowError, TypeError):
        pass  # Values of several types: looked at one by one.
    pandas = sys.modules.get("pandas")
    values = [None if (pandas and value is pandas.NA) or value != value else value for value in array.tolist()]
    kinds = set(map(type, values)) - {type(None)}
    for kind in kinds:
        if not issubclass(kind, str | bytes | Real | Decimal | np.bool_ | date | time | timedelta | np.datetime64):
            raise InputTypeError(
                f"Column {name!r} holds a {kind.__name__}, but each argument must be a string, a number or a date. "
                "Convert or drop the column."
            )
    if kinds and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return Cells(Column(name, "float64"), np.array(values, np.float64))
    if len(kinds) > 1 and all(issubclass(kind, date) for kind in kinds):
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    elif len(kinds) > 1:
        values = [None if value is None else category_text(value) for value in values]
    return _from_arrow(name, pa.array(values))


def _from_arrow(name: str, array: Any) -> Cells:
    kind, types = array.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        numbers = array.to_numpy(zero_copy_only=False)
        return Cells(Column(name, "integer" if types.is_integer(kind) else number_kind(numbers.dtype)), numbers)
    if types.is_decimal(kind):  # By way of text, since the direct cast does not give the nearest float.
        return _from_arrow(name, array.cast(pa.string()).cast(pa.float64()))
    if types.is_null(kind):
        return Cells(Column(name, "float32"), np.full(len(array), np.nan, np.float32))
    if types.is_date(kind):
        days = array.cast(pa.date32()).cast(pa.int32())
        return Cells(Column(name, "date"), days.to_numpy(zero_copy_only=False))
    if types.is_temporal(kind) and not types.is_interval(kind):
        ticks = array.cast(pa.int32() if types.is_time32(kind) else pa.int64())
        whole, part = np.divmod(ticks.fill_null(0).to_numpy(), _PER_SECOND[kind.unit])
        seconds = whole + part / _PER_SECOND[kind.unit]
        seconds[ticks.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return Cells(Column(name, "datetime" if types.is_timestamp(kind) else "float64"), seconds)
    if types.is_nested(kind):
        raise InputTypeError(f"Column {name!r} holds {kind}, not single values. Expand or drop the column.")
    if not types.is_dictionary(kind):
        array = pc.dictionary_encode(array.cast(pa.large_string()) if types.is_string_view(kind) else array)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    codes = array.indices.cast(pa.int32()).fill_null(MISSING).to_numpy()
    return _categories(name, array.dictionary.to_pylist(), codes)


def _plain(value: Any) -> Value | None:
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value if value is None or isinstance(value, str | int) else str(value)


def _categories(name: str, values: Sequence[Any], codes: np.ndarray) -> Cells:
    """Sort the distinct values, so that codes do not depend on the order of rows."""
    values = [_plain(value) for value in values]
    categories = tuple(sorted(set(values) - {None}))
    positions = {None: MISSING} | {category: code for code, category in enumerate(categories)}
    new_codes = np.array([positions[value] for value in values], np.int32)
    return Cells(Column(name, "category", categories), recoded(codes, new_codes))


def as_categories(cells: Cells) -> Cells:
    """The same column with each distinct number as a category."""
    column = cells.column
    if column.is_category:
        return cells
    distinct, codes = np.unique(cells.values, return_inverse=True)
    if np.isinf(distinct).any():
        raise infinite_value(column.name, int(np.isinf(cells.values).argmax()))
    exact = distinct.dtype.kind in "iu" and column.kind == "integer"
    return _categories(column.name, distinct.tolist() if exact else [column.plain(x) for x in distinct], codes)


def conform(cells: Cells, fitted: Column) -> np.ndarray:
    """The column's values as the fitted column would hold them."""
    if fitted.is_category:
        column, codes = as_categories(cells)
        return recoded(codes, fitted.codes_of(column.categories))
    column, values = cells
    if column.is_category:
        parsed = _parse(column.categories, fitted)
        return np.append(parsed, (np.nan, np.nan))[values]
    if column.kind == fitted.kind:
        return values
    if {column.kind, fitted.kind} == {"date", "datetime"}:
        return values / SECONDS_PER_DAY if fitted.kind == "date" else values * np.float64(SECONDS_PER_DAY)
    if column.kind in ("date", "datetime"):
        raise KinruleError(f"Column {fitted.name!r} holds dates, but held numbers in training. Give it as numbers.")
    return values


def _parse(values: Sequence[Value], fitted: Column) -> np.ndarray:
    """Text, or categories of numbers, met where training had numbers or dates."""
    dated = fitted.kind in ("date", "datetime")
    try:
        typed = pa.array(values).cast(pa.timestamp("us") if dated else pa.float64())
    except pa.ArrowException as error:
        wanted = "ISO dates" if dated else "numbers"
        raise KinruleError(
            f"Column {fitted.name!r} must hold {wanted}, as in training: {error}. Correct the value or make it missing."
        ) from None
    return conform(_from_arrow(fitted.name, typed), fitted)


def infinite_value(name: str, row: int) -> KinruleError:
    return KinruleError(
        f"Column {name!r} has an infinite value in row {row + 1:,} (counting from 1). "
        "Replace it with a number, or make it missing."
    )
