"""Scores as text."""

from typing import Any

from kinrule.views.figures import columns, percent, percent_range

_MATRIX_CLASSES = 12


def text(data: dict[str, Any]) -> str:
    lines = [
        f"{data['name']} on {data['scored_rows']:,} rows",
        f"Accuracy           {percent(data['accuracy'])}  (95% interval {percent_range(data['interval'])})",
        f"Balanced accuracy  {percent(data['balanced_accuracy'])}",
        f"Baseline           {percent(data['baseline_accuracy'])}  (always the commonest class)",
        "",
        columns(
            ["class", "rows", "precision", "recall", "F1"],
            [
                [row["class"], f"{row['rows']:,}", *(percent(row[key]) for key in ("precision", "recall", "f1"))]
                for row in data["per_class"]
            ],
        ),
    ]
    if len(data["classes"]) <= _MATRIX_CLASSES:
        rows = [[name, *(f"{cell:,}" for cell in row)] for name, row in zip(data["classes"], data["confusion"])]
        lines += ["", columns(["actual \\ predicted", *data["classes"]], rows)]
    elif data["confusions"]:
        rows = [[pair["actual"], pair["predicted"], f"{pair['rows']:,}"] for pair in data["confusions"]]
        lines += ["", "Commonest confusions", columns(["actual", "predicted", "rows"], rows, left=2)]
    return "\n".join(lines)
