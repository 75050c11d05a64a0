"""Each rule's coverage and precision, as a table."""

from typing import Any

from kinrule.views.figures import columns, counted, percent, printable


def text(data: dict[str, Any]) -> str:
    rules = data["rules"]
    figures = [
        [str(rule["rule"] or "ELSE"), str(rule["label"]), f"{rule['rows']:,}"]
        + [percent(rule[share]) for share in ("coverage", "precision")]
        for rule in rules
    ]
    lines = columns(["rule", "class", "rows", "coverage", "precision"], figures, left=2).split("\n")
    conditions = ["conditions", *(printable(rule["conditions"] or "") for rule in rules)]
    table = "\n".join(f"{line}  {condition}".rstrip() for line, condition in zip(lines, conditions))
    return f"{percent(data['accuracy'])} right on {counted(data['rows'], 'row')}\n\n{table}"
