"""A study in the terminal, in a notebook, and as the full report."""

from typing import Any

from kinrule.views.charts import share_axis
from kinrule.views.figures import columns, duration, paragraph, percent, percent_range

_CHART_SPAN = 0.3
"""The comparison chart shows this much below the best score, so that close models can be told apart."""


def _comparison(data: dict[str, Any]) -> str:
    def scores(entry: dict[str, Any]) -> list[str]:
        return [
            percent(entry["accuracy"]),
            percent_range(entry["interval"]),
            percent(entry["balanced_accuracy"]),
            *([percent(entry["minority_recall"])] if data["minority_class"] is not None else []),
        ]

    rows = [
        [
            f"{'*' if model['name'] == data['recommended'] else ' '} {model['name']}",
            *scores(model),
            model["size"],
            duration(model["fit_seconds"]),
        ]
        for model in data["models"]
    ]
    rows += [[f"  {entry['name']}", *scores(entry), "", ""] for entry in (data["black_box"], data["baseline"]) if entry]
    minority = ["minority recall"] if data["minority_class"] is not None else []
    return columns(["  model", "accuracy", "95% interval", "balanced", *minority, "size", "fit"], rows)


def text(data: dict[str, Any]) -> str:
    parts = [paragraph(data["verdict"][0]), paragraph(" ".join(data["verdict"][1:]))]
    parts += [paragraph(warning, "Warning: ") for warning in data["warnings"]]
    parts.append(_comparison(data))
    if excluded := [f"{name} ({reason})" for name, reason in data["excluded"].items()]:
        more = f" and {len(excluded) - 12:,} more" if len(excluded) > 12 else ""
        parts.append(paragraph(", ".join(excluded[:12]) + more, "Left out: "))
    return "\n\n".join(parts)


def _page(template: str, data: dict[str, Any]) -> str:
    from kinrule.views.pages import render

    measure, bounds = data["judged_by"], "interval" if data["judged_by"] == "accuracy" else "balanced_interval"
    ranges = [entry[bounds] for entry in (*data["models"], data["black_box"], data["baseline"]) if entry]
    top = max(high for _, high in ranges)
    chosen = next(model for model in data["models"] if model["name"] == data["recommended"])
    shown = [bound for pair in ranges if pair[0] >= top - _CHART_SPAN for bound in pair]
    axis = share_axis([*shown, *chosen[bounds]])
    return render(template, **data, chosen=chosen, measure=measure, bounds=bounds, axis=axis)


def html(data: dict[str, Any]) -> str:
    return _page("notebook.html", data)


def report(summary: dict[str, Any], details: dict[str, Any]) -> str:
    return _page("study.html", {**summary, **details})
