"""The papers' experiments in the terminal, and as the full report."""

from typing import Any

from kinrule.views.figures import columns, paragraph, percent

Data = dict[str, Any]
Highlight = tuple[str, str, float | None, float]
"""Data set, method, and the published and measured accuracy."""


def _soft_set_rows(results: Data) -> list[Highlight]:
    rows = []
    for name, found in results.items():
        rows += [(name, method["title"], method["published"], method["measured"]) for method in found["methods"][:4]]
        if name == "mnist":
            for method, title in zip(found["methods"], ("Algorithm 1", "Algorithm 3")):
                rows.append((name, f"{title} with pixels that wrap around", method["published"], method["wrapped"]))
    return rows


def _data_mining_rows(results: Data) -> list[Highlight]:
    rows = []
    for name, found in results.items():
        for line in found["neighbors"]:
            if line["input"] == "raw" and line["m"] in (None, 2) and line["membership"] != "class_mean":
                title = "Fuzzy kNN #1, k = 3, m = 2" if line["m"] else "Crisp kNN, k = 3"
                rows.append((name, title, line["published"][2] if line["published"] else None, line["measured"][2]))
        prototype = found["prototypes"][0]
        rows.append((name, "Nearest prototype", next(iter(prototype["published"]), None), prototype["measured"]))
        rows += [(name, f"Pruned {tree['title']} tree", None, tree["pruned"]["measured"]) for tree in found["trees"]]
    return rows


def _highlights(data: Data) -> dict[str, list[Highlight]]:
    choose = {"soft-set": _soft_set_rows, "data-mining": _data_mining_rows}
    return {paper: choose[paper](results) for paper, results in data["papers"].items()}


def text(data: Data) -> str:
    parts = []
    for paper, rows in _highlights(data).items():
        cells = [[name, title, percent(printed, 2), percent(measured, 2)] for name, title, printed, measured in rows]
        parts.append(f"The {paper} paper\n{columns(['data', 'method', 'published', 'measured'], cells, left=2)}")
    return "\n\n".join([*parts, *map(paragraph, data["skipped"].values())])


def report(data: Data, command: str | None) -> str:
    from kinrule.views.pages import render

    return render("papers.html", **data, highlights=_highlights(data), command=command)
