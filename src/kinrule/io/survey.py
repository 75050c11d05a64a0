"""Counting how a column's text could be read. The counts of blocks add up, so that a type comes from all rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinrule.io import spellings
from kinrule.io.source import Place
from kinrule.io.spellings import DATE_FORMS, FALSE_WORDS, MOMENT, NA_WORDS, NUMBER_PATTERNS, TRUE_WORDS, matches
from kinrule.io.text import is_among, without

FORMS = (*NUMBER_PATTERNS, *DATE_FORMS, "boolean")
"""A number's form is its decimal mark."""
_PROBES = 48


class Cell(NamedTuple):
    """A value for a message, and the means to say where it is."""

    value: str
    row: int
    place: Place

    @property
    def where(self) -> str:
        return self.place(self.row)

    @property
    def shown(self) -> str:
        return repr(self.value if len(self.value) <= 60 else self.value[:57] + "...")


@dataclass
class Survey:
    """What has been seen of one column. Words such as NA are set apart, and are not among the `filled` cells."""

    filled: int = 0
    fits: Counter[str] = field(default_factory=Counter)
    """By form, how many cells can be read in it."""
    misfits: dict[str, Cell] = field(default_factory=dict)
    """By form, the first cell that cannot."""
    na_words: set[str] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    has_codes: bool = False
    example: Cell | None = None
    """A date, or a number with a point or a comma: a value whose meaning may depend on the form."""

    def add(self, later: "Survey") -> None:
        self.filled += later.filled
        self.fits.update(later.fits)
        self.misfits = later.misfits | self.misfits
        self.na_words |= later.na_words
        self.units |= later.units
        self.has_codes |= later.has_codes
        self.example = self.example or later.example

    def allows(self, form: str) -> bool:
        return form not in self.misfits


def survey(text: pa.Array, place: Place) -> tuple[Survey, pa.Array | None]:
    """Survey one block's cells. Plain numbers and ISO dates are converted on the way, and returned too."""
    if text.null_count == len(text):
        return Survey(), None
    seen = Survey()
    probe = _spread(text)
    probed = without(probe, NA_WORDS)
    kind = next((kind for kind in (pa.int64(), pa.float64(), pa.date32(), MOMENT) if _cast(probed, kind)), None)
    if kind is None and len(text) > 100 * _PROBES and _all_words(probed):
        # Words are far too many for the rest to matter. Any NA is found again when the column is converted.
        seen.filled = len(text) - text.null_count
        seen.misfits = dict.fromkeys(FORMS, _located(text, probed.drop_null()[0].as_py(), place))
        return seen, None
    values = _plain(text, kind) if kind and probed.null_count == probe.null_count else None
    if values is None:
        written, text = text, without(text, NA_WORDS)
        if text.null_count > written.null_count:
            seen.na_words = set(written.filter(text.is_null()).drop_null().unique().to_pylist())
            values = _plain(text, kind) if kind else None
    seen.filled = len(text) - text.null_count
    if seen.filled and values is not None:
        _count_plain(seen, text, probed, values.type, place)
    elif seen.filled:
        _count_spellings(seen, text, place)
    return seen, values if seen.filled else None


def survey_labels(text: pa.Array) -> Survey:
    """Labels stay as written, so only plain integers, which print back the same, count as numbers."""
    distinct = text.unique().drop_null()
    words = without(distinct, NA_WORDS).drop_null()
    integers = int(matches(words, r"^(0|-?[1-9]\d{0,17})$").sum())
    return Survey(len(words), Counter(integer=integers))


def _spread(text: pa.Array) -> pa.Array:
    filled = text.drop_null() if text.null_count > len(text) // 2 else text
    return filled if len(filled) <= _PROBES else filled.take(np.arange(_PROBES) * (len(filled) - 1) // (_PROBES - 1))


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _plain(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The values, if Arrow's quick cast reads all of them as our spellings would."""
    if pa.types.is_temporal(kind):
        return _cast(text, kind)
    if spellings.has_code(text):
        return None
    values = _cast(text, kind) or (_cast(text, pa.float64()) if kind == pa.int64() else None)
    if values is not None and values.type == pa.float64() and pc.is_nan(values).true_count:
        return None
    return values


def _all_words(probe: pa.Array) -> bool:
    values = probe.drop_null().to_pylist()
    measured = any(spellings.looks_measured(value) or value in TRUE_WORDS + FALSE_WORDS for value in set(values))
    return len(values) > _PROBES // 2 and not measured


def _count_plain(seen: Survey, text: pa.Array, probe: pa.Array, kind: pa.DataType, place: Place) -> None:
    row = pc.index(text.is_valid(), True).as_py() if text.null_count else 0
    first = Cell(text[row].as_py(), row, place)
    forms = ("ymd",) if pa.types.is_temporal(kind) else (".", ",")
    seen.misfits = {form: first for form in FORMS if form not in forms}
    seen.fits.update(dict.fromkeys(forms, seen.filled))
    if kind == pa.float64():
        # Could each point be between thousands? The probe nearly always says no.
        for cells in (probe, text):
            misfits = cells.filter(pc.invert(pc.match_substring_regex(cells, NUMBER_PATTERNS[","])))
            if len(misfits):
                seen.misfits[","] = _located(text, misfits[0].as_py(), place)
                seen.fits[","] = 0
                return
        if len(marked := text.filter(pc.match_substring(text, "."))):
            seen.example = _located(text, marked[0].as_py(), place)


def _located(text: pa.Array, value: str, place: Place) -> Cell:
    return Cell(value, pc.index(text, value).as_py(), place)


def _count_spellings(seen: Survey, text: pa.Array, place: Place) -> None:
    tally = text.drop_null().value_counts()  # In order of first appearance.
    distinct, counts = tally.field("values"), tally.field("counts").to_numpy()
    bare = spellings.bare_numbers(distinct)
    fitting = {mark: matches(bare, pattern) for mark, pattern in NUMBER_PATTERNS.items()}
    fitting["boolean"] = is_among(distinct, TRUE_WORDS + FALSE_WORDS).to_numpy(zero_copy_only=False)
    dated = matches(distinct, spellings.ANY_DATE)
    for form in DATE_FORMS:
        valid = spellings.parse_dates(distinct, form).is_valid() if dated.any() else None
        fitting[form] = dated if valid is None else valid.to_numpy(zero_copy_only=False)
    firsts = {int(fits.argmin()) for fits in fitting.values()}
    cells = {at: _located(text, distinct[at].as_py(), place) for at in firsts}
    for form, fits in fitting.items():
        seen.fits[form] = int(counts[fits].sum())
        if not fits.all():
            seen.misfits[form] = cells[int(fits.argmin())]
    numeric = fitting["."] | fitting[","]
    if numeric.any():
        seen.has_codes = bool((spellings.is_code(bare) & numeric).any())
        seen.units = spellings.units_of(distinct.filter(numeric))
    if (telling := dated | (numeric & matches(bare, "[.,]"))).any():
        seen.example = _located(text, distinct[int(telling.argmax())].as_py(), place)


def narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers as integers, and timestamps that are all at midnight as dates, however they were written."""
    if column.type == MOMENT:
        narrow = pa.date32()
    elif column.type == pa.float64():
        narrow = pa.int64()
    else:
        return column
    for values in (column[:_PROBES], column):
        try:
            cast = values.cast(narrow)
            if not cast.cast(column.type).equals(values):
                return column
        except pa.ArrowInvalid:
            return column
    return cast
