"""A tree, and the paths of rows through it, as plain data."""

from functools import cache
from typing import Any

import numpy as np

from kinrule.rules.explaining import WrittenValues
from kinrule.rules.rule import Bound, Condition, conjunction, joined
from kinrule.rules.text import condition_text
from kinrule.table.explanation import Explanation
from kinrule.table.labels import plain_labels
from kinrule.table.schema import Schema
from kinrule.trees.paths import branch_conditions
from kinrule.trees.tree import Tree


def _branch_text(condition: Condition) -> str:
    """As in rule text, but shorter for missing values, which one branch of every node takes."""
    known = joined((), condition._replace(missing=False))
    if condition.missing and any(isinstance(part, Bound) or part.values for part in known):
        return f"{condition_text(known)} or missing"
    return condition_text(joined((), condition))


def tree_data(tree: Tree, schema: Schema, classes: np.ndarray) -> dict[str, Any]:
    """The nodes in a flat list, depth first, so that no reader needs to recurse. `id` is what `apply` returns."""
    labels, nodes = plain_labels(classes), []
    right = (1 - tree.errors / tree.weight).tolist()
    waiting: list[tuple[int, str | None]] = [(0, None)]
    while waiting:
        node, test = waiting.pop()
        children = tree.children(node)
        nodes.append(
            {
                "id": node,
                "parent": int(tree.parent[node]) if node else None,
                "depth": int(tree.depth[node]),
                "test": test,
                "column": schema.names[tree.splits.column[node]] if children else None,
                "children": list(children),
                "label": labels[tree.label[node]],
                "rows": int(tree.rows[node]),
                "confidence": right[node],
            }
        )
        if children:
            waiting.extend(reversed(list(zip(children, map(_branch_text, branch_conditions(tree, schema, node))))))
    return {"classes": labels, "leaves": len(tree.leaves), "depth": int(tree.depth[-1]), "nodes": nodes}


def explain_paths(
    tree: Tree, schema: Schema, classes: np.ndarray, values: WrittenValues, leaves: np.ndarray
) -> Explanation:
    """For each row, the tests that it passed, with its own values, and the rule that they add up to."""
    labels = plain_labels(classes)

    @cache
    def conditions(node: int) -> list[Condition]:
        return branch_conditions(tree, schema, node)

    @cache
    def step(node: int) -> tuple[Condition, dict[str, Any]]:
        parent = int(tree.parent[node])
        condition = conditions(parent)[node - tree.first_child[parent]]
        return condition, {"column": condition.column, "test": _branch_text(condition), "rows": int(tree.rows[node])}

    @cache
    def about(leaf: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        steps, node = [], leaf
        while node:
            steps.append(step(node))
            node = int(tree.parent[node])
        shares = tree.probabilities(np.array([leaf]))[0].tolist()
        return {
            "prediction": labels[tree.label[leaf]],
            "probabilities": dict(zip(map(str, labels), shares)),
            "leaf": leaf,
            "support": int(tree.rows[leaf]),
            "confidence": float(1 - tree.errors[leaf] / tree.weight[leaf]),
            "rule": condition_text(conjunction(condition for condition, _ in reversed(steps))),
        }, [plain for _, plain in reversed(steps)]

    rows = []
    for row, leaf in enumerate(leaves.tolist()):
        shared, path = about(leaf)
        rows.append({**shared, "path": [{**plain, "value": values.at(plain["column"], row)} for plain in path]})
    return Explanation("tree_path", rows)
