"""Checks of estimators' parameters, with messages that list what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from kinrule.errors import KinruleError


def _is_among(value: Any, options: Collection[str | None]) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def check_option(name: str, value: Any, options: Collection[str | None]) -> None:
    """Refuse a value that is not one of the options."""
    if not _is_among(value, options):
        raise KinruleError(f"{name}={value!r} is unknown. Choose one of {', '.join(map(repr, options))}.")


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    above: bool = False,
    also: Collection[str | None] = (),
) -> None:
    """Refuse anything but a finite number from `low` (or `above` it) to `high`, or one of the words in `also`."""
    if _is_among(value, also):
        return
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number: Any = value
        if (low < number if above else low <= number) and number <= high and abs(number) < 2**1000:
            return
    bounds = [f"{'above' if above else 'at least'} {low}"] if low > -math.inf else []
    bounds += [f"at most {high}"] if high < math.inf else []
    wanted = f"{'a whole number' if whole else 'a number'} {' and '.join(bounds)}".strip()
    raise KinruleError(f"{name}={value!r} is not allowed. Use {' or '.join([wanted, *map(repr, also)])}.")
