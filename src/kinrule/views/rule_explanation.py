"""The rule that decided each row."""

from typing import Any

from kinrule.views.figures import printable

_MOST_ROWS = 20


def _row(row: dict[str, Any]) -> str:
    reason = f"by rule {row['rule_number']}" if row["rule_number"] else "because no rule matches"
    lines = [f"Predicted {row['prediction']}, {reason}:", f"  {row['rule']}"]
    if row["values"]:
        shown = (
            f"{name} is missing" if value is None else f"{name} = {value}" for name, value in row["values"].items()
        )
        lines.append(f"This row has {', '.join(shown)}.")
    return "\n".join(map(printable, lines))


def text(data: dict[str, Any]) -> str:
    rows = data["rows"]
    if len(rows) == 1:
        return _row(rows[0])
    parts = [f"Row {number}. {_row(row)}" for number, row in enumerate(rows[:_MOST_ROWS], 1)]
    rest = [f"... and {len(rows) - _MOST_ROWS:,} more rows"] if len(rows) > _MOST_ROWS else []
    return "\n\n".join(parts + rest)
