"""Long work reports here. The library is silent unless someone, such as the command line, listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Listener(Protocol):
    """Its methods may be called from any thread."""

    def step(self, doing: str, done: int, total: int | None) -> None: ...

    def note(self, message: str) -> None: ...

    def compiling(self) -> None: ...


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send this process's progress and notes to `listener`."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def step(doing: str, done: int = 0, total: int | None = None) -> None:
    """Say what is being done now, and how far it is."""
    for listener in _listeners:
        listener.step(doing, done, total)


def note(message: str) -> None:
    """Tell the user of a guess or a finding."""
    for listener in _listeners:
        listener.note(message)


def compiling() -> None:
    """Say that a kernel is being compiled. Called once per function, so listeners show it only the first time."""
    for listener in _listeners:
        listener.compiling()
