"""The ways in which numbers, dates, booleans and missing values are written."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinrule.io.text import map_distinct, text_bytes

NA_WORDS = ("NA", "N/A", "NaN", "null", "na", "n/a", "nan", "NAN", "NULL", "Null", "#N/A", "<NA>", r"\N")
TRUE_WORDS, FALSE_WORDS = ("true", "True", "TRUE"), ("false", "False", "FALSE")

_CURRENCY = "[$€£¥₹]"
_UNIT = rf"(?P<unit>{_CURRENCY}|%)"
_CODE = r"^[+-]?0\d"


def _number_pattern(mark: str) -> str:
    """A bare number with this decimal mark, and any of the other marks between its thousands."""
    other = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other} ']\d{{2,3}})*[{other} ']\d{{3}})"
    return rf"^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


NUMBER_PATTERNS = {mark: _number_pattern(mark) for mark in ".,"}


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _typewritten(value: str) -> str:
    """Full-width digits, no-break spaces and typographic signs as a keyboard gives them."""
    value = re.sub(r"[\uff01-\uff5e\uffe0-\uffe6\s]", lambda found: unicodedata.normalize("NFKC", found[0]), value)
    return value.replace("\u2212", "-").replace("\u2013", "-").replace("\u2019", "'")


def bare_numbers(text: pa.Array) -> pa.Array:
    """The text without currency and percent signs, and with a minus in front for (12) and 12-."""
    if text_bytes(text)[1].max(initial=0) > 127:
        text = map_distinct(text, _typewritten)
    if matches(text, rf"[-)%]$|{_CURRENCY}").any():
        text = pc.replace_substring_regex(text, rf" ?{_CURRENCY} ?| ?%$", "", max_replacements=1)
        text = pc.replace_substring_regex(text, r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", r"-\1\2")
    return text


def units_of(text: pa.Array) -> set[str]:
    """The currency and percent signs among the values."""
    return set(pc.extract_regex(text, _UNIT).flatten()[0].drop_null().unique().to_pylist())


def is_code(bare: pa.Array) -> np.ndarray:
    """Which values have leading zeros."""
    return matches(bare, _CODE)


def has_code(text: pa.Array) -> bool:
    """Whether a value starts with 0 and a digit, or with 0x, which Arrow would read as hexadecimal."""
    starts, data = text_bytes(text)
    if not len(data):
        return False
    zeros = np.flatnonzero(data.take(starts[:-1], mode="clip") == ord("0"))
    second = starts.take(zeros) + 1
    following = data.take(second, mode="clip")
    doubtful = (following >= ord("0")) & (second < starts.take(zeros + 1))
    return bool(doubtful.any()) and bool(((following[doubtful] | 32) != ord("e")).any())


def marks_swapped(text: pa.Array) -> pa.Array:
    """The text with points for commas and commas for points, so that a plain cast reads decimal commas."""
    validity, offsets, _ = text.buffers()
    data = text_bytes(text)[1]
    swapped = data ^ ((data | 2) == ord(".")).view(np.uint8) * 2  # The two differ in one bit.
    return pa.Array.from_buffers(pa.string(), len(text), [validity, offsets, pa.py_buffer(swapped)], -1, text.offset)


def parse_numbers(text: pa.Array, mark: str) -> pa.Array:
    """Values that match `NUMBER_PATTERNS[mark]` once bare, as float64. A percentage is a fraction of 1."""
    plain = bare_numbers(text)
    for thousands in ("," if mark == "." else ".", " ", "'"):
        plain = pc.replace_substring(plain, thousands, "")
    numbers = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    percent = pc.ends_with(text, "%")
    if percent.true_count:  # By way of text, as 0.7 / 100 is not the float nearest to 0.007.
        plain = numbers.cast(pa.string())
        exact = pc.invert(pc.match_substring_regex(plain, "[ei]"))
        shifted = pc.if_else(exact, pc.binary_join_element_wise(plain, "e-2", ""), "0").cast(pa.float64())
        numbers = pc.if_else(percent, pc.if_else(exact, shifted, pc.divide(numbers, 100.0)), numbers)
    return numbers


class DateForm(NamedTuple):
    example: str
    pattern: str


_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_MONTH_NAME = r"(?P<month>[A-Za-z]{3,9})\.?"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: str(n) for n, name in enumerate(_MONTHS, 1) for length in (3, 4, None)}

DATE_FORMS = {
    "ymd": DateForm("2024-01-31", rf"^(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}{_TIME}$"),
    "dmy": DateForm("31/01/2024", rf"^{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}$"),
    "mdy": DateForm("01/31/2024", rf"^{_MONTH}[-/]{_DAY}[-/]{_YEAR}{_TIME}$"),
    "day name": DateForm("31 Jan 2024", rf"^{_DAY}[- ]{_MONTH_NAME}[- ]{_YEAR}{_TIME}$"),
    "name day": DateForm("Jan 31, 2024", rf"^{_MONTH_NAME} {_DAY},? {_YEAR}{_TIME}$"),
}
ANY_DATE = "|".join(re.sub(r"\?P<\w+>", "?:", form.pattern) for form in DATE_FORMS.values())
MOMENT = pa.timestamp("us")
MICROSECONDS_PER_DAY = 86_400 * 10**6


def parse_dates(text: pa.Array, form: str) -> pa.Array:
    """Timestamps, in UTC where a zone is given; null where a value is not a real date of this form."""
    found = pc.extract_regex(text, DATE_FORMS[form].pattern)
    parts = dict(zip((field.name for field in found.type), found.flatten()))
    if " " in form:
        parts["month"] = map_distinct(parts["month"], lambda name: _MONTH_NUMBERS.get(name.lower(), "0"))
    parts["half"] = map_distinct(parts["half"], lambda half: {"am": "1", "pm": "2"}.get(half.lower()))
    parts["zone"] = map_distinct(parts["zone"], _zone_minutes)
    short_year = pc.binary_length(parts["year"]).fill_null(0).to_numpy() == 2
    year, month, day, hour, minute, second, half, zone = (
        pc.if_else(pc.equal(parts[name], ""), "0", parts[name]).fill_null("0").cast(pa.float64()).to_numpy()
        for name in ("year", "month", "day", "hour", "minute", "second", "half", "zone")
    )
    year = np.where(short_year, year + np.where(year < 69, 2000, 1900), year)  # POSIX's rule.
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(np.int64)
    real = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    real &= (hour <= np.where(half > 0, 12, 23)) & (minute < 60) & (second < 61)
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    within = np.rint(((hour * 60 + minute - zone) * 60 + second) * 1e6).astype(np.int64)
    return pa.array(days.astype(np.int64) * MICROSECONDS_PER_DAY + within, MOMENT, mask=~real)


def _zone_minutes(zone: str) -> str:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return str((int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone.startswith("-") else 1))


_VALUE = re.compile(rf"[-+(\u2212]?{_CURRENCY}? ?-?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?({_CURRENCY}|[-%)])?|{ANY_DATE}")


def looks_measured(value: str) -> bool:
    """A rough test of one cell, for telling a header from data: is it a number or a date?"""
    return len(value) < 100 and _VALUE.fullmatch(value) is not None
