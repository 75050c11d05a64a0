"""What every result shares: its text and notebook forms are views of its plain data."""

from abc import ABC, abstractmethod
from html import escape
from importlib import import_module
from types import ModuleType
from typing import Any


class Result(ABC):
    """`view` names a module of `kinrule.views` that has `text(data)` and, optionally, `html(data)`."""

    view: str

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that `json.dumps` accepts."""

    def _shown(self) -> dict[str, Any]:
        return self.to_dict()

    def _renderer(self) -> ModuleType:
        return import_module(f"kinrule.views.{self.view}")

    def __repr__(self) -> str:
        return str(self._renderer().text(self._shown()))

    def _repr_html_(self) -> str:
        render = getattr(self._renderer(), "html", None)
        return str(render(self._shown())) if render else f"<pre>{escape(repr(self))}</pre>"
