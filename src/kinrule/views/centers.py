"""Explanations by prototypes and by soft-set templates."""

from typing import Any

from kinrule.views.figures import columns, counted, percent, printable

_ROWS_SHOWN = 20
_CLASSES_SHOWN = 5


def _figure(value: Any) -> str:
    return "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _column(column: dict[str, Any]) -> list[str]:
    typical = [column["winner"], column["runner_up"]]
    shown = [percent(share, 0) for share in typical] if column["is_category"] else map(_figure, typical)
    return [column["name"], _figure(column["value"]), *shown, f"{column['lead']:+.4g}"]


def _row(data: dict[str, Any], row: dict[str, Any]) -> str:
    noun, measure, winner = data["center"], data["measure"], str(row["prediction"])
    matches, probabilities = row[f"{measure}s"], row["probabilities"]
    ranked = sorted(probabilities, key=lambda label: -probabilities[label])[:_CLASSES_SHOWN]
    parts = [
        f"Predicted {printable(winner)}: the best match is {noun} {row[noun]}, "
        f"which stands for {counted(row['support'], 'training row')}.",
        columns(
            ["class", measure, "probability"], [[c, _figure(matches[c]), percent(probabilities[c])] for c in ranked]
        ),
    ]
    if row["runner_up"] is not None:
        rival, lines = str(row["runner_up"]), [_column(column) for column in row["columns"]]
        if row["lead_of_other_columns"]:
            lines.append(["(the others)", "", "", "", f"{row['lead_of_other_columns']:+.4g}"])
        unit = "squared distance" if measure == "distance" else measure
        parts.append(f"Each column's part in the lead of {printable(winner)} over {printable(rival)}, in {unit}:")
        parts.append(columns(["column", "this row", winner, rival, "lead"], lines))
    return "\n\n".join(parts)


def text(data: dict[str, Any]) -> str:
    rows = data["rows"]
    if len(rows) == 1:
        return _row(data, rows[0])
    parts = [f"Row {number}. {_row(data, row)}" for number, row in enumerate(rows[:_ROWS_SHOWN], 1)]
    return "\n\n".join(parts + [f"... and {counted(len(rows) - _ROWS_SHOWN, 'more row')}."] * (len(rows) > _ROWS_SHOWN))
