"""The rule that decided each row."""

from typing import Any

from kinrule.views.figures import each_row, printable


def _value(name: str, value: Any) -> str:
    return f"{name} is missing" if value is None else f"{name} = {value}"  # In full: it may be close to a bound.


def _row(row: dict[str, Any]) -> str:
    reason = f"by rule {row['rule_number']}" if row["rule_number"] else "because no rule matches"
    lines = [f"Predicted {row['prediction']}, {reason}:", f"  {row['rule']}"]
    if row["values"]:
        lines.append(f"In this row, {', '.join(_value(*item) for item in row['values'].items())}.")
    return "\n".join(map(printable, lines))


def text(data: dict[str, Any]) -> str:
    return each_row(data["rows"], _row)
