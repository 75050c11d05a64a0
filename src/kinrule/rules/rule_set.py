"""An ordered list of rules: the first that matches decides, else the default."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kinrule.rules.matching import Matcher
from kinrule.rules.rule import Rule
from kinrule.rules.text import rules_text
from kinrule.table.convert import conform_table
from kinrule.table.labels import plain_labels
from kinrule.table.schema import Schema, Value
from kinrule.table.table import Table


class RuleSet:
    """IF-THEN rules in order. Get one from `model.rules()`, `range_rules` or `RuleSet.from_text`."""

    def __init__(
        self, rules: Sequence[Rule], schema: Schema, classes: np.ndarray, scores: np.ndarray | None = None
    ) -> None:
        self.rules, self.default_rule = tuple(rules[:-1]), rules[-1]
        self.schema_, self.classes_, self._scores = schema, classes, scores

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    @property
    def default(self) -> Value:
        return self.default_rule.label

    @property
    def n_conditions(self) -> int:
        return sum(len(rule.conditions) for rule in self.rules)

    def used_columns(self) -> tuple[str, ...]:
        used = {condition.column for rule in self.rules for condition in rule.conditions}
        return tuple(name for name in self.schema_.names if name in used)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher((*self.rules, self.default_rule), self.schema_)

    def _conform(self, X: Any) -> Table:
        return conform_table(X, self.schema_, self.used_columns())

    def predict(self, X: Any) -> np.ndarray:
        codes = {label: code for code, label in enumerate(plain_labels(self.classes_))}
        labels = self.classes_[[codes[rule.label] for rule in (*self.rules, self.default_rule)]]
        return labels[self._matcher.first_matches(self._conform(X))]

    def to_text(self) -> str:
        return rules_text((*self.rules, self.default_rule))
