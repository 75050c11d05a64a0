"""The path that each row took through a tree."""

from typing import Any

from kinrule.views.figures import columns, counted, each_row, percent, printable


def _row(row: dict[str, Any]) -> str:
    record = f"{percent(row['confidence'], 0)} of the {counted(row['support'], 'training row')} in its leaf"
    heading = printable(f"Predicted {row['prediction']}, like {record}.")
    if not row["path"]:
        return f"{heading} The tree has no other leaf."
    steps = [
        (step["test"], "missing" if step["value"] is None else str(step["value"]), f"{step['rows']:,}")
        for step in row["path"]
    ]
    return f"{heading}\n{columns(('Test passed', 'This row', 'Training rows'), steps, left=2)}"


def text(data: dict[str, Any]) -> str:
    return each_row(data["rows"], _row)
