"""kinrule classifies the rows of a table and can always say why: by similar rows, or by a rule."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `kinrule --help` imports nothing heavy.
_HOMES = {
    "KinruleError": "errors",
    "NeighborIndex": "search.index",
    "KNNClassifier": "neighbors.knn",
    "FuzzyKNNClassifier": "neighbors.fuzzy",
    "PrototypeClassifier": "neighbors.prototypes",
    "SoftSetClassifier": "neighbors.soft_set",
    "ImageKNNClassifier": "neighbors.images",
    "ThermometerEncoder": "neighbors.coding",
    "Quantizer": "neighbors.coding",
    "condense": "neighbors.condensing",
    "CARTClassifier": "trees.classifiers",
    "ID3Classifier": "trees.classifiers",
    "Rule": "rules.rule",
    "RuleSet": "rules.rule_set",
    "RuleSetClassifier": "learn.rule_classifier",
    "range_rules": "learn.ranges",
    "AutoKNNClassifier": "learn.auto_knn",
    "read_table": "io.reading",
    "save": "io.model_file",
    "load": "io.model_file",
    "evaluate": "study.evaluation",
    "mine": "study.mining",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from kinrule.errors import KinruleError as KinruleError


def __getattr__(name: str) -> Any:
    if name == "distributed":
        return import_module("kinrule.distributed")
    if name not in _HOMES:
        raise AttributeError(f"module 'kinrule' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"kinrule.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
