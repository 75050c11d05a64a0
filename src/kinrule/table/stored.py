"""Checked access to a model's stored state, which may be damaged: kernels do not check their indices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kinrule.errors import ModelFileError
from kinrule.runtime.jit import kernel_input

State = dict[str, Any]
"""JSON values and numeric arrays, in nested dicts with text keys."""


class Stored:
    """A `State` read from a file. Each getter refuses what its caller does not expect."""

    def __init__(self, state: Mapping[str, Any], where: str = "model") -> None:
        self._state, self._where = state, where

    def require(self, holds: Any, name: str) -> None:
        """Refuse the file, blaming the entry `name`, unless `holds`."""
        if not holds:
            raise ModelFileError(
                f"The model file is damaged: {self._where}.{name} is not valid. Restore it from a copy, or fit again."
            )

    def __contains__(self, name: str) -> bool:
        return self._state.get(name) is not None

    def value(self, name: str, *kinds: type) -> Any:
        """A JSON value of exactly one of the given types."""
        self.require(name in self._state and type(self._state[name]) in kinds, name)
        return self._state[name]

    def part(self, name: str) -> "Stored":
        """A nested state."""
        return Stored(self.value(name, dict), f"{self._where}.{name}")

    def parts(self, name: str) -> list["Stored"]:
        """A list of nested states."""
        items = self.value(name, list)
        self.require(all(isinstance(item, dict) for item in items), name)
        return [Stored(item, f"{self._where}.{name}[{position}]") for position, item in enumerate(items)]

    def array(
        self,
        name: str,
        dtype: Any,
        shape: Sequence[int | None],
        low: float | None = None,
        high: float | None = None,
        finite: bool = True,
    ) -> np.ndarray:
        """An array of this dtype (or tuple of dtypes) and shape (None is any length), from `low` to `high`."""
        array = self.value(name, np.ndarray)
        self.require(array.dtype in (dtype if isinstance(dtype, tuple) else (dtype,)), name)
        self.require(array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape)), name)
        if array.size:
            least, most = array.min(), array.max()
            self.require(not finite or (np.isfinite(least) and np.isfinite(most)), name)
            self.require((low is None or least >= low) and (high is None or most <= high), name)
        return kernel_input(array)
